import json
import shutil
import subprocess
import sys

import pytest
import torch
from transformers import AutoModelForCausalLM

from gpu.models.llama import load_llama
from gpu.models.weights import TransformersModel
from tests.support.models import edit_json, edited_weights, quantized, tiny

TOKENS = torch.arange(4, 104)[None]  # They are enough for the cache to grow.
LLAMA_3 = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


def trained_looking(source, folder):
    """A new model's biases are 0 and its norms 1, and its attention is nearly even, which would hide a mistake."""
    shutil.copytree(source, folder)
    torch.manual_seed(0)
    with edited_weights(folder) as tensors:
        for name, tensor in tensors.items():
            tensors[name] = tensor + torch.randn_like(tensor) * 0.3 if tensor.ndim == 1 else tensor * 5
    return folder


@torch.inference_mode()
def token_by_token(model):
    """The logits of a prompt read at once, and then of each later token, in two rows that come from the one cache."""
    logits, cache = model.forward(TOKENS[:, :30], None, 30)
    cache.reorder_cache(torch.tensor([0, 0]))
    for token in TOKENS[0, 30:].tolist():
        step, cache = model.forward(torch.tensor([[5], [token]]), cache, 1)
        logits = torch.cat([logits, step[1:]], 1)
    return logits


@pytest.mark.parametrize(
    ("model_type", "changes"),
    [
        ("llama", {"tie_word_embeddings": True}),
        ("llama", {"attention_bias": True, "mlp_bias": True, "rope_parameters": LLAMA_3, "head_dim": 16}),
        ("mistral", {"sliding_window": None}),
        ("qwen2", {}),
        ("qwen3", {"num_key_value_heads": 4}),
    ],
)
def test_the_logits_are_those_of_transformers(tmp_path, model_type, changes):
    folder = trained_looking(tiny(model_type, **changes), tmp_path / "model")
    with torch.inference_mode():
        expected = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)(TOKENS).logits
    torch.testing.assert_close(token_by_token(load_llama(folder)), expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize("scheme", ["int8", "fp8", "int4"])
def test_quantized_files_compute_what_they_do_in_transformers(tmp_path, scheme):
    folder = quantized(tiny("qwen2"), tmp_path / "model", scheme)
    ours, theirs = token_by_token(load_llama(folder)), token_by_token(TransformersModel(folder))
    assert (ours - theirs).norm() / theirs.norm() < 0.01


def test_a_head_that_is_packed_in_shares_keeps_its_rows_in_order(tmp_path):
    folder = quantized(tiny(vocab_size=40_000), tmp_path / "model")
    ours, theirs = token_by_token(load_llama(folder)), token_by_token(TransformersModel(folder))
    assert (ours - theirs).norm() / theirs.norm() < 0.01


def test_an_older_config_states_its_rope_in_other_keys(tmp_path):
    folder = trained_looking(tiny("llama", rope_parameters=LLAMA_3), tmp_path / "model")
    expected = token_by_token(load_llama(folder))
    scaling = {key: value for key, value in LLAMA_3.items() if key != "rope_theta"}
    edit_json(folder / "config.json", rope_parameters=None, rope_theta=500.0, rope_scaling=scaling)
    assert torch.equal(token_by_token(load_llama(folder)), expected)


@pytest.mark.parametrize(
    "changes",
    [
        {"model_type": "gemma"},
        {"hidden_act": "gelu"},
        {"model_type": "mistral"},
        {"model_type": "qwen3"},
        {"use_sliding_window": True, "sliding_window": 8},
        {"rope_scaling": {"type": "linear", "factor": 2.0}},
        {"rope_parameters": {"rope_type": "yarn", "rope_theta": 1e4, "factor": 2.0}},
        {"rope_parameters": None},
        {"attention_bias": True},
        {"tie_word_embeddings": True},
        {"quantization_config": {"quant_method": "awq"}},
    ],
    ids=json.dumps,
)
def test_anything_else_is_left_to_transformers(own_model, changes):
    assert load_llama(own_model)
    edit_json(own_model / "config.json", **changes)
    assert load_llama(own_model) is None


def test_a_llama_is_served_without_importing_transformers(tiny_model):
    script = """
import pathlib, sys
import gpu.predictor.responder, gpu.predictor.server.app
from gpu.models.vocabulary import Vocabulary
from gpu.predictor.engines.transformers_engine import TransformersEngine
Vocabulary(pathlib.Path(sys.argv[1])), TransformersEngine(pathlib.Path(sys.argv[1]))
sys.exit("transformers" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tiny_model], check=True)
