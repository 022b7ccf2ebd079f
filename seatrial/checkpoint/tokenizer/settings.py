"""Tokenizer and generation settings that disagree with the tokenizer itself."""

from typing import Any

from seatrial.checkpoint.architectures.catalog import catalog
from seatrial.checkpoint.config import Config
from seatrial.checkpoint.tokenizer.vocabulary import Tokenizer

Settings = dict[str, dict[str, Any]]
"""Each settings file's values, by its name."""

_TOKENIZER = "tokenizer_config.json"
_GENERATION = "generation_config.json"
_AS_THE_FILE_SAYS = "PreTrainedTokenizerFast"


def repair_class(settings: Settings, tokenizer: Tokenizer, config: Config) -> str | None:
    """Most classes take only the vocabulary from tokenizer.json, and cut up text in their own way. Gives a note."""
    classes = catalog()["tokenizers"]
    default = next((name for name, each in classes.items() if config.model_type in each["default_for"]), "")
    named = settings.get(_TOKENIZER, {}).get("tokenizer_class") or config.values.get("tokenizer_class") or default
    name = str(named).removesuffix("Fast")
    if name not in classes or tokenizer.outline in (None, classes[name]["outline"]):
        return None
    stated = settings.get("special_tokens_map.json", {})
    assumed = {
        key: token
        for key, token in classes[name]["special_tokens"].items()
        if token in tokenizer.ids and key not in stated
    }
    settings[_TOKENIZER] = assumed | settings.get(_TOKENIZER, {}) | {"tokenizer_class": _AS_THE_FILE_SAYS}
    return f"{name} is another kind of tokenizer than its tokenizer.json, so that file is used as it is."


def repair_end_tokens(settings: Settings, tokenizer: Tokenizer, config: Config) -> str | None:
    """A fine-tune often changes the end token in one file of three, and then never stops. Gives a note."""
    configs = (settings.get(_GENERATION, {}), config.values, config.original)
    listed = [_ids(values.get("eos_token_id")) for values in configs]
    token = settings.get(_TOKENIZER, {}).get("eos_token") or settings.get("special_tokens_map.json", {}).get(
        "eos_token"
    )
    text = token.get("content") if isinstance(token, dict) else token
    own = [tokenizer.ids[text]] if isinstance(text, str) and text in tokenizer.ids else []
    every = list(dict.fromkeys(number for numbers in (*listed, own) for number in numbers))
    heeded = listed[0] if _GENERATION in settings else listed[1]
    if set(every) == set(heeded):
        return None
    settings[_GENERATION] = settings.get(_GENERATION, {}) | {"eos_token_id": every}
    shown = ", ".join(map(str, every[:10]))
    return f"Its files disagree on the end token, so a reply ends at any that they name: {shown}."


def _ids(value: object) -> list[int]:
    numbers = value if isinstance(value, list) else [value]
    return [number for number in numbers if type(number) is int and 0 <= number < 2**32]
