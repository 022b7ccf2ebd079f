"""A tokenizer that tokenizer.json describes in full, loaded without the second that importing transformers takes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

_GENERIC_CLASSES = ("PreTrainedTokenizerFast", "TokenizersBackend")
_GPT2_CLASSES = ("GPT2Tokenizer", "GPT2TokenizerFast")
_GPT2_TOKENS = dict.fromkeys(("bos_token", "eos_token", "unk_token"), "<|endoftext|>")
_BPE_OPTIONS = (
    *("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix"),
    *("fuse_unk", "byte_fallback", "ignore_merges"),
)
_NAMED = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
_LISTED = ("additional_special_tokens", "extra_special_tokens")
_UNDERSTOOD = {
    *_NAMED,
    *_LISTED,
    *("tokenizer_class", "added_tokens_decoder", "chat_template"),
    # These do not change what `encode` and `decode` give.
    *("backend", "clean_up_tokenization_spaces", "errors", "is_local", "local_files_only", "model_input_names"),
    *("model_max_length", "padding_side", "truncation_side", "vocab_size"),
}


class FileTokenizer:
    """The part of transformers' tokenizer that `Vocabulary` uses."""

    def __init__(self, backend: Tokenizer, settings: dict[str, Any], template: str | None) -> None:
        backend.no_truncation()
        backend.no_padding()
        self._backend, self._template = backend, template
        self.special_tokens_map = {name: _text(settings[name]) for name in _NAMED if settings.get(name)}
        self.added_tokens_decoder = backend.get_added_tokens_decoder()
        ids = {name: backend.token_to_id(text) for name, text in self.special_tokens_map.items()}
        self.bos_token_id, self.eos_token_id = ids.get("bos_token"), ids.get("eos_token")

    def encode(self, text: str, add_special_tokens: bool = True, **_: object) -> list[int]:
        return list(self._backend.encode(text, add_special_tokens=add_special_tokens).ids)

    def decode(self, tokens: Sequence[int], skip_special_tokens: bool, **_: object) -> str:
        return str(self._backend.decode(list(tokens), skip_special_tokens=skip_special_tokens))

    def get_vocab(self) -> dict[str, int]:
        return dict(self._backend.get_vocab())

    def get_chat_template(self) -> str | None:
        return self._template


def names_no_class(folder: Path) -> bool:
    """True where the repo asks for tokenizer.json as it is, and not for one architecture's tokenizer."""
    stated = _read_json(folder / "tokenizer_config.json").get("tokenizer_class")
    return stated in _GENERIC_CLASSES and (folder / "tokenizer.json").exists()


def load_file_tokenizer(folder: Path) -> FileTokenizer | None:
    """None where transformers would build or change anything that is not done here. It then loads the tokenizer."""
    is_gpt2 = _names_gpt2(folder)
    if not (is_gpt2 or names_no_class(folder)):
        return None
    settings = _read_json(folder / "tokenizer_config.json")
    if "added_tokens_decoder" not in settings:
        if (folder / "added_tokens.json").exists():
            return None
        settings |= _read_json(folder / "special_tokens_map.json")
    if settings.get("add_prefix_space") is False:
        del settings["add_prefix_space"]
    template_file = folder / "chat_template.jinja"
    template = template_file.read_text("utf-8") if template_file.exists() else settings.get("chat_template")
    if any(value is not None and key not in _UNDERSTOOD for key, value in settings.items()):
        return None
    if not isinstance(template, str | None) or any(
        isinstance(settings.get(key), dict) and settings[key] for key in _LISTED
    ):
        return None
    backend = Tokenizer.from_file(str(folder / "tokenizer.json"))
    if is_gpt2:
        if not isinstance(backend.model, models.BPE) or any(getattr(backend.model, name) for name in _BPE_OPTIONS):
            return None
        # transformers' class puts GPT-2's own steps in place of the file's, and so must we to give the same tokens.
        backend.normalizer, backend.decoder = None, decoders.ByteLevel()
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        settings = _GPT2_TOKENS | settings
    return FileTokenizer(backend, settings, template) if _has_every_token(backend, settings) else None


def _names_gpt2(folder: Path) -> bool:
    """As SmolLM2 does. For other model types, transformers may overrule the class that the repo names."""
    stated = _read_json(folder / "tokenizer_config.json").get("tokenizer_class")
    is_llama = _read_json(folder / "config.json").get("model_type") == "llama"
    return stated in _GPT2_CLASSES and is_llama and (folder / "tokenizer.json").exists()


def _has_every_token(backend: Tokenizer, settings: dict[str, Any]) -> bool:
    added = backend.get_added_tokens_decoder()
    for number, stated in (settings.get("added_tokens_decoder") or {}).items():
        token = added.get(int(number))
        if token is None or any(getattr(token, key, None) != value for key, value in stated.items()):
            return False
    special = [settings[name] for name in _NAMED if settings.get(name)]
    special += [token for key in _LISTED for token in settings.get(key) or ()]
    return {_text(token) for token in special} <= {token.content for token in added.values() if token.special}


def _text(token: str | dict[str, Any]) -> str:
    return token if isinstance(token, str) else str(token["content"])


def _read_json(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.exists() else {}
