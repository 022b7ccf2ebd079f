"""The catalog's entries: language models, classifiers, multimodal wrappers and tokenizer classes."""

import json
import warnings

import torch
import transformers
from transformers import CONFIG_MAPPING
from transformers.activations import ACT2FN
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS
from transformers.models.auto import modeling_auto as auto
from transformers.models.auto import tokenization_auto

from scripts.architectures.configs import describe_config
from scripts.architectures.layouts import NoLayout, describe_layout
from scripts.architectures.probes import defaults, explore, first_build
from seatrial.checkpoint.architectures.patterns import split_name
from seatrial.checkpoint.tokenizer.pipeline import outline

# These text models have no class of their own. On text, where all three rotary axes have the same position, each
# computes what its twin does.
TEXT_TWINS = {
    "qwen2_vl_text": "qwen2",
    "qwen2_5_vl_text": "qwen2",
    "qwen3_vl_text": "qwen3",
    "qwen3_vl_moe_text": "qwen3_moe",
    "glm4v_text": "glm4",
    "glm4v_moe_text": "glm4_moe",
}
# What a twin has to be told, where the text model does it without being asked.
TWIN_SETTINGS = {"qwen3_vl_moe_text": {"norm_topk_prob": True}}
INSEPARABLE = {
    # The language model does not answer text by itself as it does inside the wrapper.
    *("aya_vision", "blip-2", "cohere2_vision", "evolla", "instructblip", "instructblipvideo", "paligemma"),
    *("pi0", "pi05", "shieldgemma2"),
    # The wrapper stores its language model under names of its own.
    *("cosmos3_omni", "inkling_mm_model", "minimax_m3_vl"),
}
# What the sweep found, and a build on the meta device cannot show.
NOT_QUANTIZED = dict.fromkeys(
    ("bailing_hybrid", "kimi_linear", "olmo_hybrid"), "transformers cannot join its convolutions once it is quantized"
)


def model_types():
    """Without the encoders and translation models, whose decoders transformers also lists."""
    others = (
        auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES,
        auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
        auto.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING_NAMES,
    )
    return sorted(auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.keys() - {name for table in others for name in table})


def classifier_types():
    return sorted(auto.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES)


def wrapper_types():
    return sorted(auto.MODEL_FOR_MULTIMODAL_LM_MAPPING_NAMES.keys() - INSEPARABLE)


def describe_model(model_type, image):
    name = auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES[model_type]
    model_class = getattr(transformers, name)
    if model_type not in image["model_types"]:
        served = "none"
    elif name in image["vllm_classes"]:
        served = "vllm"
    elif model_class.is_backend_compatible() or model_class._can_set_attn_implementation():
        served = "fallback"
    else:
        served = "transformers"
    entry = {"name": name, "image": served, **_tensors(model_type, model_class, image["vllm_classes"].get(name, []))}
    return entry | _why_unquantizable(model_type, entry)


def _why_unquantizable(model_type, entry):
    kinds = {rule["kind"] for rule in entry.get("layout", {}).get("tensors", {}).values()}
    if model_type in NOT_QUANTIZED:
        return {"unquantizable": NOT_QUANTIZED[model_type]}
    if "conv1d" in kinds:
        return {"unquantizable": "its Conv1D layers do not load once quantized"}
    if kinds and "linear" not in kinds:
        return {"unquantizable": "vLLM loads none of its layers quantized"}
    return {}


def describe_classifier(model_type, image, models):
    """One that has a language model's backbone is described by its head alone."""
    name = auto.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES[model_type]
    model_class = getattr(transformers, name)
    entry = {"name": name, "image": "transformers" if model_type in image["classifier_types"] else "none"}
    if model_type not in models or "layout" not in models[model_type]:
        return entry | _tensors(model_type, model_class, [], classifies=True)
    made = first_build(model_class)
    layout = describe_layout([made], [])
    head = {name: each for name, each in layout["tensors"].items() if not name.startswith(layout["prefix"])}
    return entry | {"head_tensors": head, "scores": _last_linear(made.model)}


def _tensors(model_type, model_class, plain_in_vllm, classifies=False):
    config_class = CONFIG_MAPPING[model_type]
    try:
        if config_class.sub_configs.keys() - {"attn_config"}:
            raise NoLayout("its config is made of several")
        if config_class is not model_class.config_class or config_class.model_type != model_type:
            raise NoLayout("transformers converts it to another architecture as it loads it")
        try:
            builds = explore(model_class)
        except Exception:
            raise NoLayout("transformers cannot build it from its default config") from None
        entry = {
            "config": describe_config(config_class, model_class, builds),
            "layout": describe_layout(builds, plain_in_vllm),
        }
    except NoLayout as reason:
        return {"config": describe_config(config_class, model_class, []), "unquantizable": str(reason)}
    return entry | ({"scores": _last_linear(builds[0].model)} if classifies else {})


def _last_linear(model):
    return [f"{name}.weight" for name, module in model.named_modules() if isinstance(module, torch.nn.Linear)][-1]


def describe_wrapper(model_type, image, models):
    """None unless the wrapper holds, tensor for tensor, a language model that has a class of its own."""
    name = auto.MODEL_FOR_MULTIMODAL_LM_MAPPING_NAMES[model_type]
    try:
        config = CONFIG_MAPPING[model_type]()
        text_config = config.text_config
        text_type = TEXT_TWINS.get(text_config.model_type, text_config.model_type)
        text = models[text_type]
        with warnings.catch_warnings(action="ignore"), torch.device("meta"):
            inside = transformers.AutoModel.from_config(text_config)
    except Exception:
        return None
    layout = text.get("layout")
    known = layout and {*layout["tensors"], *layout["renames"], *layout["fused"]}
    if not known or any(layout["prefix"] + split_name(tensor)[0] not in known for tensor in inside.state_dict()):
        return None
    twins_defaults = text["config"]["defaults"]
    own_defaults = {
        key: value
        for key, value in defaults(type(text_config)).items()
        if isinstance(value, int) and twins_defaults.get(key) != value
    }
    return {
        "name": name,
        "in_vllm": name in image["vllm_classes"],
        "text_type": text_type,
        "text_defaults": own_defaults | TWIN_SETTINGS.get(text_config.model_type, {}),
        "states_head_dim": "head_dim" in vars(text_config) or "head_dim" not in twins_defaults,
        "ties": bool(getattr(config, "tie_word_embeddings", False)),
    }


def describe_tokenizers():
    """The classes that build a pipeline of their own, in place of the one in tokenizer.json."""
    names = set(tokenization_auto.TOKENIZER_MAPPING_NAMES.values())
    entries = {}
    for name in sorted((names | {"LlamaTokenizer", "CodeLlamaTokenizer"}) - {None, "TokenizersBackend"}):
        try:
            tokenizer = getattr(transformers, name)()
            pipeline = json.loads(tokenizer.backend_tokenizer.to_str())
        except Exception:  # it is not built on the tokenizers library
            continue
        special = {key: str(token) for key, token in tokenizer.special_tokens_map.items() if key.endswith("_token")}
        default_for = [each for each in model_types() if tokenization_auto.TOKENIZER_MAPPING_NAMES.get(each) == name]
        entries[name] = {"outline": outline(pipeline), "special_tokens": special, "default_for": default_for}
    return entries


def describe_words():
    return {
        "activations": sorted(ACT2FN),
        "rope_types": sorted({"default", *ROPE_INIT_FUNCTIONS}),
    }
