"""A case set: the bundled one, or an operator's file of the same shape."""

import hashlib
from pathlib import Path
from typing import Annotated

from pydantic import Field

from seatrial.documents import load_yaml, read_text
from seatrial.submission.formatter import USER, Conversation, Message, Name
from seatrial.values import Input, Text

BUNDLED = Path(__file__).with_name("cases.yaml")


class Case(Input):
    name: Name
    facts: Annotated[tuple[Text, ...], Field(min_length=1)]
    """The persona, in the first person: an NLI model reads it as what the character has said."""
    scene: Text = ""
    turns: Annotated[tuple[Text, ...], Field(min_length=1)]
    """The two sides take turns, and the last is the user's."""

    @property
    def conversation(self) -> Conversation:
        history = tuple(
            Message(sender=USER if (len(self.turns) - index) % 2 else "bot", message=turn)
            for index, turn in enumerate(self.turns)
        )
        return Conversation(memory=" ".join(self.facts), prompt=self.scene, chat_history=history, bot_name=self.name)


class CaseSet(Input):
    version: Text
    character: Annotated[tuple[Case, ...], Field(min_length=1)]
    probes: Annotated[tuple[Case, ...], Field(min_length=1)]

    @property
    def label(self) -> str:
        """The digest tells apart two sets whose author forgot to change the version."""
        return f"{self.version} ({hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:8]})"


def load_cases(path: str | None = None) -> CaseSet:
    file = Path(path) if path else BUNDLED
    # Our own file's encoding is known, and every stress check would pay for loading the library that detects one.
    text = read_text(file) if path else file.read_text("utf-8")
    return CaseSet.parse(load_yaml(text, file.name), file.name)
