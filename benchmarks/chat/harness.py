"""Runs lm-evaluation-harness against the gateway and against the model itself, and compares every sample.

PYTHON is an environment with `lm-eval[api]`, torch, transformers and accelerate. The two tasks are model-written.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import yaml

from benchmarks.chat.gateway import MODEL, gateway

CAPITALS = {
    "France": "Paris",
    "Japan": "Tokyo",
    "Australia": "Canberra",
    "Canada": "Ottawa",
    "Kenya": "Nairobi",
    "Brazil": "Brasília",
    "Mongolia": "Ulaanbaatar",
    "Switzerland": "Bern",
    "Nigeria": "Abuja",
    "Bhutan": "Thimphu",
    "Burkina Faso": "Ouagadougou",
    "Peru": "Lima",
}
TASKS: dict[str, dict[str, Any]] = {
    "choice": {
        "output_type": "multiple_choice",
        "doc_to_text": "The capital of {{country}} is",
        "doc_to_choice": "{{choices}}",
        "doc_to_target": 0,
        "metric_list": [{"metric": "acc"}],
    },
    "generation": {
        "output_type": "generate_until",
        "doc_to_text": "Spain: Madrid\nEgypt: Cairo\n{{country}}:",
        "doc_to_target": " {{choices[0]}}",
        "generation_kwargs": {"until": ["\n"], "max_gen_toks": 8, "do_sample": False},
        "metric_list": [{"metric": "exact_match"}],
    },
}


def write_tasks(folder: Path) -> None:
    rows = [{"country": country, "choices": [city, "Sydney", "Lagos"]} for country, city in CAPITALS.items()]
    data = folder / "capitals.jsonl"
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))
    source = {"dataset_path": "json", "dataset_kwargs": {"data_files": {"test": str(data)}}, "test_split": "test"}
    for name, task in TASKS.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump({"task": name, **source, **task}))


def evaluate(python: str, folder: Path, kind: str, options: str, **variables: str) -> dict[str, list[Any]]:
    """Each task's samples."""
    out = folder / kind
    command = [python, "-m", "lm_eval", "--model", kind, "--model_args", options, "--batch_size", "6"]
    command += ["--tasks", ",".join(str(folder / f"{name}.yaml") for name in TASKS), "--device", "cpu"]
    offline = {"HF_DATASETS_OFFLINE": "1", "HF_DATASETS_CACHE": str(folder / "cache")}
    run = subprocess.run(
        [*command, "--log_samples", "--output_path", str(out)],
        env=os.environ | offline | variables,
        capture_output=True,
        text=True,
    )
    if run.returncode:
        raise SystemExit(run.stderr[-3000:])
    files = {name: next(out.rglob(f"samples_{name}_*.jsonl")) for name in TASKS}
    return {name: [json.loads(line) for line in file.read_text().splitlines()] for name, file in files.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", metavar="PYTHON")
    parser.add_argument("--model", default=MODEL)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        write_tasks(folder := Path(temporary))
        with gateway(arguments.model) as served:
            options = f"model={served.model},tokenizer={arguments.model},base_url={served.url}/completions"
            ours = evaluate(arguments.python, folder, "local-completions", options, OPENAI_API_KEY=served.key)
        direct = evaluate(arguments.python, folder, "hf", f"pretrained={arguments.model},dtype=float32")
    for name, metric in (("choice", "acc"), ("generation", "exact_match")):
        scores = [sum(sample[metric] for sample in side[name]) / len(CAPITALS) for side in (ours, direct)]
        print(f"{name}, {metric}: {scores[0]:.3f} through the gateway, {scores[1]:.3f} directly")
    texts, own_texts = ([sample["filtered_resps"] for sample in side["generation"]] for side in (ours, direct))
    choices, own_choices = (
        [choice for sample in side["choice"] for choice in sample["filtered_resps"]] for side in (ours, direct)
    )
    error = max(abs(float(one[0]) - float(other[0])) for one, other in zip(choices, own_choices, strict=True))
    is_greedy_same = [choice[1] for choice in choices] == [choice[1] for choice in own_choices]
    print(f"{len(choices)} log-likelihoods differ by at most {error:.1e}. The same texts: {texts == own_texts}.")
    if error > 0.01 or texts != own_texts or not is_greedy_same:
        raise SystemExit("The two sides disagree.")


if __name__ == "__main__":
    main()
