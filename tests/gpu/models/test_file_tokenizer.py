import pytest
from huggingface_hub import hf_hub_download
from hypothesis import given
from hypothesis import strategies as st

from gpu.models.file_tokenizer import load_file_tokenizer
from gpu.models.vocabulary import load_tokenizer
from tests.support.models import REAL_MODEL, edit_json

PIECES = st.sampled_from(["<|im_start|>", "<|im_end|>", " ", "\n", "2026", "  7", " ,", "'s"]) | st.text(max_size=8)


@pytest.fixture(scope="module", params=["PreTrainedTokenizerFast", "GPT2Tokenizer"])
def real_pair(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"):
        hf_hub_download(REAL_MODEL, name, local_dir=folder)
    edit_json(folder / "tokenizer_config.json", tokenizer_class=request.param)
    return load_file_tokenizer(folder), load_tokenizer(folder)


def test_a_real_tokenizer_has_the_same_tokens_and_template_as_in_transformers(real_pair):
    ours, theirs = real_pair
    for name in ("special_tokens_map", "bos_token_id", "eos_token_id", "added_tokens_decoder"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert (ours.get_vocab(), ours.get_chat_template()) == (theirs.get_vocab(), theirs.get_chat_template())


@given(st.lists(PIECES, max_size=8).map("".join))
def test_any_text_is_cut_and_joined_as_in_transformers(real_pair, text):
    ours, theirs = real_pair
    tokens, options = theirs.encode(text), {"skip_special_tokens": False, "clean_up_tokenization_spaces": False}
    assert ours.encode(text) == tokens
    assert ours.decode(tokens[1:], **options) == theirs.decode(tokens[1:], **options)


@pytest.mark.parametrize(
    "changes",
    [
        {"tokenizer_class": "LlamaTokenizer"},
        {"tokenizer_class": "GPT2Tokenizer"},  # That class would drop this tokenizer's unknown token.
        {"eos_token": "<new>"},
        {"add_bos_token": True},
        {"split_special_tokens": True},
        {"added_tokens_decoder": {"500": {"content": "<new>"}}},
        {"extra_special_tokens": {"image_token": "<pad>"}},
        {"chat_template": [{"name": "default", "template": "x"}]},
    ],
    ids=str,
)
def test_a_tokenizer_that_its_settings_change_is_left_to_transformers(own_model, changes):
    assert load_file_tokenizer(own_model)
    edit_json(own_model / "tokenizer_config.json", **changes)
    assert load_file_tokenizer(own_model) is None
