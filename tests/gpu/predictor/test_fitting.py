import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpu.models.vocabulary import Vocabulary
from gpu.predictor.fitting import fit, fit_text
from seatrial.errors import InvalidInput
from seatrial.submission.formatter import PRESETS, Conversation, Formatter, Message


@pytest.fixture(scope="module")
def letters(tiny_model):
    return Vocabulary(tiny_model)


class Pairs:
    """Joining two texts can cost more tokens than the two took apart, as with a real vocabulary."""

    def __init__(self):
        self.read = 0

    def encode(self, text):
        self.read += len(text)
        return [0] * ((len(text) + 1) // 2 + 3 * text.count("\nU"))

    def prompt(self, text):
        return [1, *self.encode(text)]


def talk(*messages, memory="A cook."):
    turns = [Message(sender="bot" if index % 2 else "user", message=text) for index, text in enumerate(messages)]
    return Conversation(memory=memory, chat_history=tuple(turns), bot_name="B", user_name="U")


words = st.builds(lambda text, times: text * times, st.text("ab \n{é", max_size=12), st.integers(0, 60))


@given(
    messages=st.lists(words, max_size=12),
    memory=words,
    preset=st.sampled_from(sorted(PRESETS)),
    whole=st.booleans(),
    limit=st.integers(30, 400),
)
def test_any_conversation_fits_and_keeps_its_response_template(letters, messages, memory, preset, whole, limit):
    conversation, formatter = talk(*messages, memory=memory), Formatter.parse(preset).replace(truncate_by_message=whole)
    for tokenizer in (letters, Pairs()):
        text, tokens = fit(conversation, formatter, tokenizer, limit)
        assert tokens == tokenizer.prompt(text)
        assert len(tokens) <= limit
        assert text.endswith(formatter.response(conversation))
        if len(tokenizer.prompt(formatter.render(conversation))) <= limit:
            assert text == formatter.render(conversation)


@pytest.mark.parametrize(("whole", "oldest"), [(False, "U: 6789\n"), (True, "")])
def test_the_persona_and_the_newest_messages_stay(letters, whole, oldest):
    conversation = talk("first", "second", "0123456789", "fourth", "fifth")
    text, _ = fit(conversation, Formatter(truncate_by_message=whole), letters, 64)
    assert text == f"B's Persona: A cook.\n####\n\n<START>\n{oldest}B: fourth\nU: fifth\nB:"


@pytest.mark.parametrize("whole", [False, True])
def test_a_long_persona_and_a_long_message_share_the_room_inside_whole_markup(letters, whole):
    conversation = talk("x" * 900 + "the question", memory="the start" + "y" * 900)
    text, tokens = fit(conversation, Formatter.parse("chatml").replace(truncate_by_message=whole), letters, 256)
    assert len(tokens) == 256
    assert text.startswith("<|im_start|>system\nthe starty")
    assert text.endswith("xthe question<|im_end|>\n<|im_start|>assistant\nB:")
    assert (text.count("<|im_start|>"), text.count("<|im_end|>")) == (4, 3)


def test_a_response_template_that_cannot_fit_is_refused(letters):
    with pytest.raises(InvalidInput, match="response template alone is over 256"):
        fit(talk("hi"), Formatter(response_template="x" * 300), letters, 256)


@pytest.mark.parametrize(
    "grown",
    [lambda n: talk("word " * n), lambda n: talk(*["word " * 20] * (n // 100)), lambda n: talk(memory="a " * n)],
)
def test_a_conversation_ten_times_the_size_is_no_more_to_tokenize(grown):
    large, huge = Pairs(), Pairs()
    fit(grown(20_000), Formatter(), large, 256)
    fit(grown(200_000), Formatter(), huge, 256)
    assert huge.read == large.read < 50_000


def test_a_ready_made_prompt_keeps_its_end(letters):
    text, tokens = fit_text("a" * 100_000 + "the end", letters, 10)
    assert (text, len(tokens)) == ("aaathe end", 10)
