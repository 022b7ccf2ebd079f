"""Reads a prompts file as people save it: a prompt a line, a table, or JSON."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from seatrial import documents
from seatrial.comparing.prompts import Prompt
from seatrial.errors import InvalidInput, TooLarge

MAX_ROWS = 20_000
"""Only so that a wrong file is refused quickly. The setting compare.max_prompts is the real limit."""

_FIELDS = ("prompt", "messages", "expected")
_SEPARATORS = (",", ";", "\t", "|")
_NO_SEPARATOR = "\x1f"
_LINES_ABOVE_HEADER = 20
_BETWEEN_VALUES = re.compile(r"(?:[\s,\ufeff\x1e]|(?://|#).*)*")

Row = tuple[str, object]
"""Where a row is, and what it holds."""


class PromptsFile(NamedTuple):
    name: str
    prompts: tuple[Prompt, ...]
    notes: tuple[str, ...]


def read_prompts(path: Path) -> PromptsFile:
    try:
        return parse_prompts(documents.read_text(path), path.name)
    except TooLarge:
        raise TooLarge(f"{path} is too large for a prompts file. Give a sample of it.") from None


def parse_prompts(text: str, name: str) -> PromptsFile:
    """The name's suffix says which form to insist on. Without a known one, the text itself tells."""
    if "\x00" in text:
        raise InvalidInput(f"{name} is not text. Save it as CSV, JSON lines or plain text.")
    prompts: list[Prompt] = []
    unused: dict[str, None] = {}
    for place, row in _rows(_without_wrapping(text), name):
        if len(prompts) == MAX_ROWS:
            raise TooLarge(f"{name} has over {MAX_ROWS:,} prompts. Give a sample of it.")
        origin = f"{name}, {place}"
        prompts.append(Prompt.parse(_known_fields(row, unused, origin) if isinstance(row, dict) else row, origin))
    if not prompts:
        raise InvalidInput(f"{name} has no prompts. Write one on each line, or in a column named `prompt`.")
    listed = ", ".join(repr(key[:40]) for key in itertools.islice(unused, 10))
    notes = (f"{name}: {listed} not used. Only prompt, messages and expected are read.",) if unused else ()
    return PromptsFile(name, tuple(prompts), notes)


def _without_wrapping(text: str) -> str:
    """Line numbers stay as they were."""
    text = re.sub(r"\r+\n|\r", "\n", text.lstrip("\ufeff").rstrip("\x1a"))
    lines = text.strip().split("\n")
    if len(lines) > 2 and re.fullmatch(r"```\w*\s*", lines[0]) and lines[-1] == "```":
        return text.replace(lines[0], "", 1).rstrip().removesuffix("```")
    return text


def _rows(text: str, name: str) -> Iterator[Row]:
    suffix = PurePath(name).suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r"\s*(\[\s*)?\{\s*\"", text):
        return _json_rows(text, name)
    is_table = suffix in (".csv", ".tsv")
    lines = text.split("\n")
    filled = (number for number, line in enumerate(lines) if line.strip())
    for number in itertools.islice(filled, _LINES_ABOVE_HEADER if is_table else 1):
        if separator := _separator_of_header(lines[number]):
            return _table_rows("\n".join(lines[number:]), separator, number, name)
    if is_table and text.strip():
        raise InvalidInput(f"{name} has no column named `prompt` or `messages`. Add a header row that names one.")
    return ((f"line {number}", line.strip()) for number, line in enumerate(lines, 1) if line.strip())


def _json_rows(text: str, name: str) -> Iterator[Row]:
    """A value on each line, values that run over several lines, or one array of them."""
    # Numbers keep their spelling, so that an expected 1.10 does not become 1.1.
    decoder = json.JSONDecoder(
        object_pairs_hook=documents.refuse_repeats, parse_int=str, parse_float=str, parse_constant=lambda _: None
    )
    start, line = 0, 1
    while True:
        gap = _BETWEEN_VALUES.match(text, start)
        assert gap is not None
        line, start = line + gap[0].count("\n"), gap.end()
        if start == len(text):
            return
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InvalidInput(f"{name}, line {error.lineno} is not valid JSON: {error.msg}. Correct it.") from None
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"{name}, line {line}: {error}.") from None
        if isinstance(value, list):
            yield from ((f"item {number} of the list at line {line}", row) for number, row in enumerate(value, 1))
        else:
            yield f"line {line}", value
        line, start = line + text.count("\n", start, end), end


def _separator_of_header(line: str) -> str | None:
    """None if the line is no header."""
    if _field_name(line.strip().strip('"')) in ("prompt", "messages") and "\t" not in line:
        return _NO_SEPARATOR  # With one column, a comma belongs to the prompt.
    for separator in _SEPARATORS:
        names = {_field_name(cell.strip().strip('"')) for cell in line.split(separator)}
        if names & {"prompt", "messages"}:
            return separator
    return None


def _table_rows(text: str, separator: str, lines_above: int, name: str) -> Iterator[Row]:
    records = _records(text, separator, lines_above, name)
    _, header = next(records)
    for line, cells in records:
        is_rule = all(re.fullmatch(r"(:?-{3,}:?)?", cell) for cell in cells)  # An empty row, or Markdown's line.
        if is_rule or cells == header:
            continue
        if any(cells[len(header) :]):
            raise InvalidInput(
                f"{name}, line {line} has more cells than the header. Put text that holds {separator!r} in quotes."
            )
        yield f"line {line}", _table_row(header, cells, f"{name}, line {line}")


def _records(text: str, separator: str, lines_above: int, name: str) -> Iterator[tuple[int, list[str]]]:
    # Strict, because a quote that is never closed would silently take in every later row.
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = lines_above + 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = lines_above + reader.line_num + 1
    except csv.Error as error:
        raise InvalidInput(
            f"{name}, line {line} cannot be read: {error}. Close each quote, and double a quote inside one."
        ) from None


def _table_row(header: list[str], cells: list[str], origin: str) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for column, cell in zip(header, cells, strict=False):
        if not cell:
            continue
        if _field_name(column) in _FIELDS and row.get(column, cell) != cell:
            raise InvalidInput(f"{origin}: two columns are named {column!r}. Keep one.")
        try:
            row[column] = json.loads(cell) if _field_name(column) == "messages" else cell
        except (ValueError, RecursionError):
            raise InvalidInput(f"{origin}: messages must be a JSON list of role and content.") from None
    return row


def _known_fields(row: dict[str, Any], unused: dict[str, None], origin: str) -> dict[str, Any]:
    """Adds the names of the other fields to `unused`."""
    fields: dict[str, Any] = {}
    for key, value in row.items():
        field = _field_name(key)
        if field not in _FIELDS:
            unused[key] = None
        elif field in fields:
            raise InvalidInput(f"{origin} gives {field} twice. Keep one.")
        else:
            fields[field] = value
    return fields


def _field_name(written: str) -> str:
    return written.strip(" \t\u00a0\ufeff\u200b").casefold()
