r"""Templates and stopping words as a form shows them: a newline is \n, so it can be seen and no browser alters it."""

import re

_NAMED = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_MEANING = {written: character for character, written in _NAMED.items()}


def escape(text: str) -> str:
    return re.sub(r"[\\\x00-\x1f\x7f-\xa0\u2028\u2029]", lambda m: _NAMED.get(m[0]) or f"\\u{ord(m[0]):04x}", text)


def unescape(text: str) -> str:
    """A backslash before anything else stands for itself."""
    return re.sub(r"\\[\\nrt]|\\u([0-9a-fA-F]{4})", lambda m: chr(int(m[1], 16)) if m[1] else _MEANING[m[0]], text)
