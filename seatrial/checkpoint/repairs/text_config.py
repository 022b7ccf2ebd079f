"""The config of the language model inside a multimodal wrapper, as that of a model by itself."""

from typing import Any

from seatrial.checkpoint.architectures.catalog import Wrapper, catalog
from seatrial.checkpoint.repos.files import quoted
from seatrial.errors import BadModel

_SHARED_KEYS = ("dtype", "torch_dtype", "bos_token_id", "eos_token_id", "pad_token_id", "quantization_config")
_TIE = "tie_word_embeddings"


def text_config(values: dict[str, Any], wrapper: Wrapper) -> dict[str, Any]:
    text = values.get("text_config")
    if text is None:  # Qwen2-VL has the language model's keys beside the wrapper's
        text = {key: value for key, value in values.items() if not key.endswith("_config")}
    if not isinstance(text, dict):
        raise BadModel("the text_config in config.json is no object. Save the model with `save_pretrained`.")
    stated = text.get("model_type")
    model_type = wrapper["text_type"]
    if stated not in (None, values["model_type"]):
        model_type = catalog()["text_twins"].get(str(stated), str(stated))
    if "layout" not in catalog()["models"].get(model_type, {}):
        raise BadModel(f"its language model is of the type {quoted(stated)}, which cannot be served by itself.")
    aliases = catalog()["models"][model_type]["config"]["aliases"]
    stated_keys = {aliases.get(key, key) for key in text}
    defaults = wrapper["text_defaults"] if model_type == wrapper["text_type"] else {}
    defaults = {key: value for key, value in defaults.items() if aliases.get(key, key) not in stated_keys}
    shared = {key: values[key] for key in _SHARED_KEYS if text.get(key) is None and values.get(key) is not None}
    # The head belongs to the wrapper, but older configs say whether it is tied only in the text's part.
    ties = bool(text.get(_TIE)) or bool(values.get(_TIE, text.get(_TIE, wrapper["ties"])))
    result = defaults | text | shared | {"model_type": model_type, _TIE: ties}
    width, heads = result.get("hidden_size"), result.get("num_attention_heads")
    if not wrapper["states_head_dim"] and type(width) is int and type(heads) is int and heads > 0:
        result.setdefault("head_dim", width // heads)
    if model_type in catalog()["text_twins"].values():
        result |= {key: _one_axis(result[key]) for key in ("rope_scaling", "rope_parameters") if result.get(key)}
    return result


def _one_axis(rope: object) -> object:
    """Multimodal rotary embeddings have axes for time, height and width. For text, they come to the plain kind."""
    if not isinstance(rope, dict):
        return rope
    return {key: "default" if value == "mrope" else value for key, value in rope.items() if "mrope" not in key}
