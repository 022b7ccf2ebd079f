"""A tiny model with random weights for any architecture in the catalog, made by shrinking its default config."""

import dataclasses
import re

import torch
import transformers
from safetensors.torch import save_file
from transformers.core_model_loading import revert_weight_conversion

from seatrial.checkpoint.architectures.catalog import catalog
from tests.support.models import save_tokenizer

TOKENS = torch.arange(4, 36)[None]
LAYERS = 4
_STAND_IN = (3, 5)

# The first pattern that matches a key gives its value, unless the default is to have none of that thing.
_SHRUNK = {
    r"(\w*_)?vocab_size\w*": 128,
    r"hidden_size|n_embd|d_model|word_embed_proj_dim|lru_width": 64,
    r"num_hidden_layers|n_layers?|num_layers": LAYERS,
    r"num_experts_per_tok(en)?|moe_k|moe_topk|top_k_experts": 2,
    r"num_experts|num_local_experts|n_routed_experts|moe_num_experts": 4,
    r"n_group|topk_group|num_expert_group|(mamba_)?n_groups|first_k_dense_replace|num_dense_layers": 1,
    r"\w*(key_value|kv|key)_heads": 2,
    r"mamba_(n|num)_heads": 8,
    r"\w*heads|n_head": 4,
    r"qk_rope_head_dim|rotary_dim": 8,
    r"\w*(head_dim|d_head|dim_head|d_state|state_size|chunk_size)|kv_channels": 16,
    r"\w*(moe|expert)\w*(intermediate|hidden)_size|\w*_rank|hidden_size_per_layer_input": 32,
    r"\w*intermediate_size\w*|n_inner|ffn_dim|dff|dim_ff|ffn_hidden_size": 96,
    r"max_position_embeddings|n_positions|max_seq_len": 1024,
}
_UNSET_TOO = ("head_dim", "num_key_value_heads")
_TOKEN_IDS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
_LATENT_ATTENTION = {"num_key_value_heads": 4, "head_dim": 8}
_SLIDING = {"layer_types": ["sliding_attention", "full_attention"] * 2}


def _three_axes(*sections):
    rope = {"rope_type": "default", "rope_theta": 1e4, "partial_rotary_factor": sum(sections) / 8}
    return {"rope_parameters": rope | {"mrope_section": list(sections)}}


# What shrinking each key by itself gets wrong.
_SPECIAL = {
    "deepseek_v2": {"num_experts_per_tok": 2},
    "dots1": {"n_routed_experts": 4, "n_shared_experts": 1, "num_experts_per_tok": 2},
    "gemma3n_text": {"num_kv_shared_layers": 2, **_SLIDING},
    "gemma4_text": {"global_head_dim": 32, "num_kv_shared_layers": 2, "use_double_wide_mlp": True, **_SLIDING},
    "glm4v_moe_text": _three_axes(2, 1, 1),
    "glm4v_text": _three_axes(2, 1, 1),
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "granite": {"logits_scaling": 2.0},
    "kolibri1_1": {"index_num_heads": 1},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "mamba2": {"num_heads": 8},
    "qwen2_5_vl_text": _three_axes(2, 3, 3),
    "qwen2_vl_text": _three_axes(2, 3, 3),
    "qwen4_moe_text": {"indexer_kv_heads": 1},
    "qwen4_text": {"indexer_kv_heads": 1},
    "recurrent_gemma": {"intermediate_size": 128},
    "zamba": {"num_hidden_layers": 8, "attn_layer_period": 2, "attn_layer_offset": 1},
    "zamba2": {"layers_block_type": ["linear_attention", "hybrid"] * 2, "n_mamba_heads": 8},
    "zaya": {"num_experts_per_tok": 1},
}


def tiny_values(config_class, **changes):
    fields = {field.name: field.default for field in dataclasses.fields(config_class)}
    values = {key: number for key, number in _TOKEN_IDS.items() if key in fields}
    for key, default in fields.items():
        if (type(default) is int and default > 0) or (default is None and key in _UNSET_TOO):
            shrunk = next((size for pattern, size in _SHRUNK.items() if re.fullmatch(pattern, key)), None)
            values |= {key: shrunk} if shrunk else {}
    if "kv_lora_rank" in fields:
        values |= {key: value for key, value in _LATENT_ATTENTION.items() if key in fields}
    return values | _SPECIAL.get(config_class.model_type, {}) | changes


def save_tiny(model_type, folder, *, fused=False, **changes):
    """Gives its logits. With `fused`, the tensors have the names and the blocks of experts that they have in memory."""
    torch.manual_seed(0)
    if model_type in catalog()["wrappers"]:
        model = _wrapper(model_type, changes)
    else:
        config_class = transformers.CONFIG_MAPPING[model_type]
        model = transformers.AutoModelForCausalLM.from_config(config_class(**tiny_values(config_class, **changes)))
    # With the usual small weights the layers hardly change the logits, and a wrong layout would go unseen.
    for name, weight in model.named_parameters():
        if weight.dim() > 1 and "norm" not in name:
            torch.nn.init.normal_(weight, std=0.05)
    tensors = {name: tensor for name, tensor in model.state_dict().items() if name not in model.all_tied_weights_keys}
    if not fused:
        towers = {name: tensors.pop(name) for name in list(tensors) if tensors[name].shape == _STAND_IN}
        tensors = revert_weight_conversion(model, tensors) | towers
    folder.mkdir(parents=True)
    copies = {name: tensor.clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()}
    save_file(copies, folder / "model.safetensors", {"format": "pt"})
    model.config.architectures, model.config.dtype = [type(model).__name__], "float32"
    model.config.to_json_file(folder / "config.json")
    save_tokenizer(folder)
    return logits(model.eval())


def _wrapper(model_type, changes):
    """Text never reaches its towers, so each of their weights is a small stand-in."""
    config = transformers.CONFIG_MAPPING[model_type]()
    text_class = type(config.text_config)
    config.text_config = text_class(**tiny_values(text_class, **changes))
    with torch.device("meta"):
        model = getattr(transformers, catalog()["wrappers"][model_type]["name"])(config)
    name, inside = next(
        (name, module)
        for name, module in model.named_modules()
        if isinstance(module, transformers.PreTrainedModel) and type(module.config) is text_class
    )
    model.set_submodule(name, type(inside)(inside.config))
    if model.get_output_embeddings().weight.is_meta:
        model.get_output_embeddings().to_empty(device="cpu")
    model.tie_weights()
    for module in model.modules():
        for name, tensor in (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)):
            if tensor.is_meta:
                setattr(module, name, torch.nn.Parameter(torch.zeros(_STAND_IN)))
    return model


@torch.inference_mode()
def logits(model):
    return model(input_ids=TOKENS, use_cache=False).logits[0].float()


def distance(ours, theirs):
    """The median over positions, since a small change can send a few tokens to other experts."""
    return float(((ours - theirs).norm(dim=-1) / theirs.norm(dim=-1)).median())
