"""A submission from YAML, JSON, or a record pasted from a submission's page."""

import ast
import json
import re
import warnings
from pathlib import Path
from typing import Any

from seatrial import documents
from seatrial.errors import InvalidInput, TooLarge
from seatrial.submission.fields import GenerationParams, Submission
from seatrial.submission.records import SubmissionRecord

VALUE_LIMIT = 100_000

_RESULTS = {*SubmissionRecord.model_fields, "elo_rating", "logs"} - set(Submission.model_fields)
_PAIR = re.compile(r"\s*([A-Za-z_]\w*)\s?:(?:\s+(.*))?$")
_END = re.compile(r"(?m)^[ \t]*Resubmit model[ \t]*$")
_PYTHON_DICT = re.compile(r"(?m)^[ \t]*(generation_params|formatter|reward_formatter)\s?:[ \t\u00a0]*\{'")
_NESTED = re.compile(r"(?m)^(generation_params|formatter|reward_formatter):[ \t]*(#.*)?\n+[ \t]")
_START = re.compile(r"(?m)^[ \t]*(\{|[\"']?([a-z_]+|[A-Za-z]+_\w+|Scheme|Formatter)[\"']?[ \t]?:(\s|$))")


def read_submission(path: Path) -> Submission:
    """Folders named in the file are taken from beside it."""
    submission = parse_submission(documents.read_text(path), str(path))
    sources = {"model_repo": submission.model_repo, "reward_repo": submission.reward_repo}
    beside = {key: path.parent / source for key, source in sources.items() if source and source.startswith(".")}
    return submission.model_copy(update={key: str(folder.resolve()) for key, folder in beside.items()})


def parse_submission(text: str, origin: str = "the pasted text") -> Submission:
    fields = _fields(documents.tidy(text), origin)
    if not isinstance(fields, dict) or not fields:
        raise InvalidInput(f"{origin} holds no submission. It needs at least the line `model_repo: ORG/NAME`.")
    is_record = any(key in _RESULTS for key in fields if key not in GenerationParams.model_fields)
    for key in fields:
        if key in GenerationParams.model_fields and not is_record:
            raise InvalidInput(f"{origin}: {key} belongs under generation_params. Indent it there.", key)
    if "hf_auth_token" in fields:
        raise InvalidInput(f"{origin}: a token does not belong in a file. Remove hf_auth_token and set HF_TOKEN.")
    ignored = _RESULTS | set(GenerationParams.model_fields)
    return Submission.parse({key: value for key, value in fields.items() if key not in ignored}, origin)


def _fields(text: str, origin: str) -> Any:
    end = _END.search(text)
    text = text[: end.start()] if end else text
    # A title above the start becomes blank lines, so that line numbers in messages stay true.
    start = first.start() if (first := _START.search(text)) else 0
    text = "\n" * text.count("\n", 0, start) + text[start:]
    if text.lstrip().startswith("{"):
        try:
            return json.loads(text, object_pairs_hook=documents.refuse_repeats)
        except json.JSONDecodeError:
            return documents.load_yaml(text, origin)  # reads trailing commas and comments, or names the line
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"{origin}: {error}.") from None
    is_page = end or any(key in _RESULTS for key in re.findall(r"(?m)^(\w+):", text))
    if _PYTHON_DICT.search(text) or (is_page and not _NESTED.search(text)):
        return _record(text, origin)
    return documents.load_yaml(text, origin)


def _record(text: str, origin: str) -> dict[str, Any]:
    """A record is not YAML: its values are Python literals, in which '\\n' is a newline."""
    pairs: list[tuple[str, Any]] = []
    for number, line in enumerate(text.split("\n"), 1):
        pair = _PAIR.match(line)
        if pair:
            pairs.append((pair[1], _literal((pair[2] or "").strip(), f"{origin}, line {number}: {pair[1]}")))
        elif pairs and line.strip() and not line.lstrip().startswith("#"):
            _refuse_settings_below(text, number, origin)
            break
    try:
        return documents.refuse_repeats(pairs)
    except ValueError as error:
        raise InvalidInput(f"{origin}: {error}.") from None


def _refuse_settings_below(text: str, number: int, origin: str) -> None:
    """A line that is no pair starts the log, unless that would drop a setting."""
    for line in text.split("\n")[number - 1 :]:
        if re.split(r"\W", line.strip(), maxsplit=1)[0] in Submission.model_fields:
            raise InvalidInput(f"{origin}, line {number}: expected `key: value` on one line. Join or remove the line.")


def _literal(value: str, where: str) -> Any:
    if len(value) > VALUE_LIMIT:
        raise TooLarge(f"{where} is over {VALUE_LIMIT:,} characters. Shorten it.")
    if value == "None":
        return None
    if not value.startswith(("{", "[", "'", '"')):
        return value
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        if "formatter" in where.rpartition(": ")[2] or where.endswith("generation_params"):
            raise InvalidInput(f"{where} is not a whole Python literal. Paste it again, on one line.") from None
        return value
