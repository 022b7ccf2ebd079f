import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from gpu.predictor.engines.text import Detokenizer, ReasoningFilter, StopFilter

BYTES = Tokenizer(models.BPE({byte: n for n, byte in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}, []))
BYTES.pre_tokenizer, BYTES.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()


def stopped(pieces, words, **options):
    text = StopFilter(words, str, **options)
    for piece in pieces:
        if text.after_stop is None:
            text.add(piece)
    text.finish()
    return text.text


def split(pieces, prompt=""):
    reasoning = ReasoningFilter(prompt, str)
    answer = "".join(map(reasoning.add, pieces)) + reasoning.finish()
    return reasoning.text, answer


@given(st.text().filter(lambda text: "\ufffd" not in text))
def test_a_character_of_several_tokens_comes_whole(text):
    detokenizer = Detokenizer(BYTES.decode, [])
    assert "".join(map(detokenizer.add, BYTES.encode(text).ids)) + detokenizer.finish() == text


@given(st.lists(st.text("ab \n", max_size=3)), st.text("ab \n", min_size=1, max_size=4))
def test_an_exact_stop_word_cuts_the_same_however_the_text_is_chunked(pieces, word):
    assert stopped(pieces, [word], stop_at_once=True) == "".join(pieces).partition(word)[0]


@given(st.lists(st.text("ab \n", max_size=3)), st.lists(st.text("ab\n", min_size=1, max_size=3), max_size=3))
def test_a_stop_word_is_never_shown(pieces, words):
    assert not any(word in stopped(pieces, words) for word in words)


def test_text_is_held_back_only_while_it_could_start_a_stop_word():
    text, shown = StopFilter(["User:"], str), []
    for piece in ("Fish", " Us", "eful", " User", ": no"):
        text.add(piece)
        shown.append(text.text)
    assert shown == ["Fish", "Fish", "Fish Useful", "Fish Useful", "Fish Useful "]


@pytest.mark.parametrize(
    ("prompt", "reply", "expected"),
    [
        ("", "<think>\nHm.\n</think>Yes.", ("Hm.", "Yes.")),
        ("", "\n[THINK]Hm.[/THINK]Yes.", ("Hm.", "Yes.")),
        ("assistant\n<think>\n", "Hm.</think>Yes.", ("Hm.", "Yes.")),
        ("assistant\n<think>\n", "<think>Hm.</think>Yes.", ("Hm.", "Yes.")),
        ("<think>\n\n</think>\n\n", "Yes.", (None, "Yes.")),
        ("", "<think></think>Yes.", ("", "Yes.")),
        ("", "<think>Cut off </thi", ("Cut off </thi", "")),
        ("", " Use <think> and </think>.", (None, " Use <think> and </think>.")),
        ("", "<thi", (None, "<thi")),
    ],
)
def test_reasoning_is_taken_off_the_start_however_it_is_chunked(prompt, reply, expected):
    for size in (1, 2, 5, 100):
        assert split([reply[at : at + size] for at in range(0, len(reply), size)], prompt) == expected
