import json
import shutil

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

from gpu.models.vocabulary import Vocabulary
from gpu.predictor.engines.engine import Draft
from gpu.predictor.engines.transformers_engine import TransformersEngine
from seatrial.submission.fields import GenerationParams
from tests.support.models import tiny


def written(vocabulary, prompt, text, **params):
    draft = Draft(vocabulary, vocabulary.prompt(prompt), GenerationParams(**params))
    for token in vocabulary.encode(text):
        if not draft.finish_reason:
            draft.add(token, -1.0)
    return draft


@pytest.mark.parametrize(
    ("text", "params", "expected"),
    [
        ("Fish.\nUser: no", {}, ("Fish.", "stop", 6)),
        ("Fish. User: no", {"stopping_words": ["never", "User:"]}, ("Fish. ", "stop", 11)),
        ("Fish</s>more", {}, ("Fish", "stop", 5)),
        ("Fish<s>user more", {"stopping_words": ["<s>user"]}, ("Fish", "stop", 9)),
        ("Fi<unk>sh\n", {}, ("Fish", "stop", 6)),
        ("Fish stew", {"max_output_tokens": 4}, ("Fish", "length", 4)),
        (" Fish\n", {"stopping_words": [": F", "\n"]}, (" Fish", "stop", 6)),
    ],
)
def test_a_candidate_ends_at_a_stopping_word_an_end_token_or_the_limit(tiny_model, text, params, expected):
    draft = written(Vocabulary(tiny_model), "Cook:", text, **params)
    assert (draft.text, draft.finish_reason, draft.length) == expected


def test_a_sentencepiece_vocabulary_keeps_its_first_space_and_one_start_token(tmp_path):
    tokenizer = Tokenizer(models.WordLevel({"<s>": 0, "</s>": 1, "▁a": 2, "▁b": 3, "▁end": 4}, "▁a"))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)])
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>").save_pretrained(tmp_path)
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": [4]}))
    vocabulary = Vocabulary(tmp_path)
    assert vocabulary.prompt("a b") == vocabulary.prompt("<s>a b") == [0, 2, 3]
    assert written(vocabulary, "a", "b b end a").text == " b b"


@pytest.mark.parametrize(
    "folder",
    [
        lambda: tiny(dtype="float32"),
        lambda: tiny("mistral", sliding_window=8),
        lambda: tiny("gpt2"),
        lambda: tiny("mamba"),
    ],
    ids=["llama", "sliding window", "gpt2", "state space"],
)
def test_candidates_that_share_a_prefill_and_finish_apart_keep_their_own_history(folder):
    vocabulary = Vocabulary(folder())
    prompt = vocabulary.prompt("The cook said:")
    params = GenerationParams(
        best_of=16, max_output_tokens=12, stopping_words=list("abcdefghij"), temperature=50, top_k=128
    )
    drafts = TransformersEngine(folder(), vocabulary).sample(prompt, params, seed=3)
    assert len({draft.length for draft in drafts}) > 2

    stock = AutoModelForCausalLM.from_pretrained(folder(), dtype=torch.float32)
    # The text of these is all their tokens.
    whole = [draft for draft in drafts if len(draft.text) == 12]
    assert whole
    for draft in whole:
        tokens = torch.tensor([prompt + vocabulary.encode(draft.text)])
        with torch.inference_mode():
            chances = stock(tokens).logits[0, -13:-1].log_softmax(-1).gather(1, tokens[0, -12:, None])
        assert draft.mean_log_probability == pytest.approx(chances.mean().item(), abs=1e-4)


def test_penalties_count_the_reply_and_not_the_prompt(tiny_model):
    vocabulary = Vocabulary(tiny_model)
    engine = TransformersEngine(tiny_model, vocabulary)
    everything = list(range(3, 128))

    def text(**params):
        greedy = GenerationParams(temperature=0, best_of=1, max_output_tokens=12, stopping_words=[], **params)
        return engine.sample(everything[::2], greedy, seed=0)[0].text

    for name in ("presence_penalty", "frequency_penalty"):
        assert text(**{name: -2}) == text()[0] * 12
        assert text(**{name: 2})[0] == text()[0]
        assert len(set(text(**{name: 2}))) == len(text(**{name: 2}))


def test_code_in_a_model_folder_is_never_run(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "custom", "auto_map": {"AutoConfig": "custom.C", "AutoModelForCausalLM": "custom.M"}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match="custom code"):
        TransformersEngine(folder, Vocabulary(tiny_model))
    assert not (tmp_path / "ran").exists()
