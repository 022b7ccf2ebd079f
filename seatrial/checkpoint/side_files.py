"""The files that go with the weights: an allowlist, less every setting that makes a loader fetch, run or open."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from seatrial.checkpoint import config
from seatrial.checkpoint.repos.files import MIB, Files
from seatrial.errors import BadModel

LIMITS = {
    config.NAME: config.LIMIT,
    "generation_config.json": MIB,
    "tokenizer_config.json": 8 * MIB,
    "special_tokens_map.json": MIB,
    "added_tokens.json": 8 * MIB,
    "chat_template.jinja": MIB,
    "tokenizer.json": 64 * MIB,
    **dict.fromkeys(("vocab.json", "vocab.txt", "merges.txt"), 16 * MIB),
    **dict.fromkeys(("tokenizer.model", "spiece.model", "spm.model", "sentencepiece.bpe.model"), 16 * MIB),
    **dict.fromkeys(("LICENSE", "LICENSE.txt", "LICENSE.md", "NOTICE"), MIB),
}
# Loaders pass the keys of these on as arguments.
SETTINGS = (config.NAME, "generation_config.json", "tokenizer_config.json", "special_tokens_map.json")
MAX_DEPTH = 16

# Multimodal repos often have their chat template only here, where a tokenizer does not look.
_PROCESSORS_TEMPLATE = "chat_template.json"
_UNSAFE = re.compile(
    r"auto_map|custom_pipelines|custom_generate|trust_remote_code|transformers_weights|init_inputs|sp_model_kwargs"
    r"|vocab|merges|tokenizer_object|backend|use_optimized_inference|_?(use_)?kernels?(_config|_mapping)?"
    r"|.*_(files?|path|dir|folder|kernels?_(repo|name|id))|_*(attn|experts)_implementation.*"
)


def read_settings(files: Files) -> dict[str, dict[str, Any]]:
    """Each settings file as it came. This also holds every other side file to its limit."""
    for name in LIMITS.keys() & files.sizes.keys():
        files.check_size(name, LIMITS[name])
    settings = {name: files.read_json(name, LIMITS[name]) for name in SETTINGS if name in files.sizes}
    if _PROCESSORS_TEMPLATE in files.sizes and "chat_template.jinja" not in files.sizes:
        tokenizer = settings.setdefault("tokenizer_config.json", {})
        template = tokenizer.get("chat_template") or files.read_json(_PROCESSORS_TEMPLATE, MIB).get("chat_template")
        tokenizer["chat_template"] = template
    return settings


def cleaned(value: Any, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise BadModel(f"a config file is nested more than {MAX_DEPTH} deep. Save the model again.")
    if isinstance(value, list):
        return [cleaned(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {key: cleaned(item, depth + 1) for key, item in value.items() if not _UNSAFE.fullmatch(key)}
    return value


def side_files(files: Files, settings: dict[str, dict[str, Any]]) -> dict[str, bytes]:
    """`settings` are written anew, and the other files are copied."""
    verbatim = [name for name in LIMITS if name in files.sizes and name not in settings]
    with ThreadPoolExecutor(4) as pool:
        copies = dict(zip(verbatim, pool.map(lambda name: files.read(name, LIMITS[name]), verbatim), strict=True))
    return {name: json.dumps(values, indent=2).encode() for name, values in settings.items()} | copies
