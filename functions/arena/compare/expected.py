"""Scores a reply against the answers that were expected."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

SHORT_ANSWER_WORDS = 5
"""Up to this length an answer is right or wrong: "New Delhi" is not half of "New York"."""
MIN_LEAD = 0.1
"""Scores that are closer than this are a tie."""

# A number keeps its sign and decimals. Chinese and Japanese have no spaces, so each character is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"(?:(?<!\w)-)?\d+(?:\.\d+)*|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+(?:\+\+|#)?")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")


def expected_score(reply: str, answers: Sequence[str]) -> float:
    """1 if the reply holds an answer word for word. Otherwise 0, or for a long answer their overlap in words."""
    return max(_score(reply, answer.strip()) for answer in answers)


def _score(reply: str, answer: str) -> float:
    # In a multiple-choice question, "A" is not the word "a".
    keep_case = len(answer) == 1 and answer.isupper()
    said, wanted = _words(reply, keep_case), _words(answer, keep_case)
    if not wanted:
        return float(answer in reply)
    if f" {' '.join(wanted)} " in f" {' '.join(said)} ":
        return 1.0
    if len(wanted) <= SHORT_ANSWER_WORDS:
        return 0.0
    shared = (Counter(said) & Counter(wanted)).total()
    return 2 * shared / (len(said) + len(wanted))


def _words(text: str, keep_case: bool) -> list[str]:
    text = _THOUSANDS.sub("", unicodedata.normalize("NFKC", text).replace("\u2212", "-"))
    return _WORD.findall(text if keep_case else text.casefold())
