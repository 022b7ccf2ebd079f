"""Times the first token of a 120-token reply through the gateway, beside transformers' `generate` in this process.

Both sides decode greedily and take turns. It fails if their replies, token counts or logprobs differ.
"""

import argparse
import time
from statistics import median
from typing import Any

import openai
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, logging

from benchmarks.chat.gateway import MODEL, gateway
from benchmarks.processes import machine

TOKENS = 120
MESSAGES: Any = [
    {"role": "system", "content": "You are a ship's cook who gives long, practical advice."},
    {"role": "user", "content": "Where do we sail tomorrow?"},
    {"role": "assistant", "content": "North, along the coast, for a week."},
    {"role": "user", "content": "What should I pack for a week at sea? Give me a long list."},
]


class Clock:
    """A streamer for `generate`, which hands it the prompt and then each token."""

    def __init__(self) -> None:
        self.began, self.times = time.perf_counter(), list[float]()

    def put(self, _: object) -> None:
        self.times.append(time.perf_counter() - self.began)

    def end(self) -> None:
        pass


def through_gateway(client: openai.OpenAI, model: str) -> tuple[float, float, str, tuple[int, int]]:
    began, first, text, counts = time.perf_counter(), None, "", (0, 0)
    for chunk in client.chat.completions.create(
        model=model, messages=MESSAGES, max_tokens=TOKENS, stream=True, stream_options={"include_usage": True}
    ):
        if chunk.choices and chunk.choices[0].delta.content:
            first = first or time.perf_counter() - began
            text += chunk.choices[0].delta.content
        if chunk.usage:
            counts = (chunk.usage.prompt_tokens, chunk.usage.completion_tokens)
    assert first is not None
    return first, time.perf_counter() - began, text, counts


@torch.inference_mode()
def logprob_error(client: openai.OpenAI, name: str, model: Any, tokens: torch.Tensor) -> float:
    echoed = client.completions.create(model=name, prompt=tokens.tolist(), echo=True, logprobs=0, max_tokens=0)
    expected = model(tokens[None]).logits[0, :-1].log_softmax(-1).gather(1, tokens[1:, None])[:, 0]
    return float((torch.tensor(echoed.choices[0].logprobs.token_logprobs[1:]) - expected).abs().max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    logging.disable_progress_bar()
    print(machine())
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    model: Any = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    inputs = tokenizer.apply_chat_template(MESSAGES, add_generation_prompt=True, return_tensors="pt")
    length = inputs["input_ids"].shape[1]
    times: dict[str, list[tuple[float, float]]] = {"Seatrial's gateway": [], "generate": []}
    with gateway(arguments.model) as served, openai.OpenAI(base_url=served.url, api_key=served.key) as client:
        for _ in range(arguments.rounds):
            first, whole, text, counts = through_gateway(client, served.model)
            times["Seatrial's gateway"].append((first, whole))
            clock = Clock()
            (tokens,) = model.generate(**inputs, max_new_tokens=TOKENS, do_sample=False, streamer=clock)
            times["generate"].append((clock.times[1], clock.times[-1]))
            expected = tokenizer.decode(tokens[length:], skip_special_tokens=True)
            if (text, counts) != (expected, (length, TOKENS)):
                raise SystemExit(f"The replies differ, or are short:\n{counts} {text!r}\n{length} {expected!r}")
        error = logprob_error(client, served.model, model, tokens)
    print(f"The same reply on both sides: {length} tokens in, {TOKENS} out. Echoed logprobs differ by {error:.1e}.")
    for side, pairs in times.items():
        first, whole = (median(column) for column in zip(*pairs, strict=True))
        print(f"{side}: the first token after {first:.2f} s of {whole:.2f} s, or {first / whole:.1%}")
    if error > 0.01:
        raise SystemExit("The logprobs disagree.")


if __name__ == "__main__":
    main()
