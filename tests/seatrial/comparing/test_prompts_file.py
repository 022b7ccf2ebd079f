import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial.comparing.prompts_file import parse_prompts, read_prompts
from seatrial.errors import InvalidInput
from tests.support.tools import ROOT

WANTED = [("Où est Paris, déjà?", ("France",)), ("What is 1 + 0.1?", ("1.10",)), ("Say hello", ())]
LINES = (
    '{"prompt": "Où est Paris, déjà?", "expected": "France"}',
    '{"Prompt": "What is 1 + 0.1?", "EXPECTED": 1.10}',
    '{"messages": [{"role": "User ", "content": "Say hello"}], "expected": null}',
)
FORMS = {
    "comma.csv": 'prompt,expected\n"Où est Paris, déjà?",France\nWhat is 1 + 0.1?,1.10\nSay hello\n',
    "excel.csv": "sep=;\r\nOur prompts;;\r\n;;\r\n Expected ;PROMPT;\r\nFrance;Où est Paris, déjà?;\r\n;;\r\n"
    "1.10;What is 1 + 0.1?;\r\n;Say hello;\r\n",
    "tabs.txt": "id\tPrompt\texpected\n1\tOù est Paris, déjà?\tFrance\n2\tWhat is 1 + 0.1?\t1.10\n3\tSay hello\t\n",
    "table.md": "| prompt | expected |\n|---|---|\n| Où est Paris, déjà? | France |\n| What is 1 + 0.1? | 1.10 |\n"
    "| Say hello | |\n",
    "lines.jsonl": "\n\n".join(LINES),
    "fenced.txt": "```json\n" + "\n".join(LINES) + "\n```\n",
    "array.json": "[\n" + ",\n".join(LINES) + "\n]",
}


def read(file):
    return [(prompt.text, prompt.expected) for prompt in file.prompts]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", FORMS)
def test_each_form_reads_alike(tmp_path, name, encoding):
    (tmp_path / name).write_bytes(FORMS[name].encode(encoding))
    assert read(read_prompts(tmp_path / name)) == WANTED


@pytest.mark.parametrize(("name", "header"), [("plain.txt", ""), ("one column.csv", "Prompt\n")])
def test_a_comma_in_a_file_of_prompts_alone_stays_in_its_prompt(name, header):
    text = f"{header}Name a prompt, please\n\n# of legs; on a cat?\n[INST] Hello\n"
    assert [text for text, _ in read(parse_prompts(text, name))] == [
        "Name a prompt, please",
        "# of legs; on a cat?",
        "[INST] Hello",
    ]


def test_a_column_that_is_not_read_is_named():
    assert "'answer' not used" in parse_prompts("prompt,answer\nHi,Hello\n", "p.csv").notes[0]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("p.csv", "question,answer\nHi,Hello", "no column named `prompt`"),
        ("p.csv", "prompt,expected\n\nOne, two,3", "line 3 has more cells"),
        ("p.csv", 'prompt,expected\n"One,1\nTwo,2', "line 2 cannot be read"),
        ("p.csv", "prompt,expected\n,Paris", "line 2: give either a prompt or messages"),
        ("p.csv", "prompt,Prompt\nOne,Two", "gives prompt twice"),
        ("p.jsonl", '{"prompt": "One"}\n{"prompt": Two}', "line 2 is not valid JSON"),
        ("p.jsonl", '{"prompt": "One"}\n\n{"question": "Two"}', "line 3: give either"),
        ("p.jsonl", '{"messages": [{"role": "assistant", "content": "Hi"}]}', "must be the user's"),
        ("p.jsonl", "[" * 100_000, "line 1"),
        ("p.txt", "\n \n", "has no prompts"),
        ("p.txt", "x" * 100_001, "100,001 characters"),
        ("p.xlsx", "PK\x03\x04\x00", "is not text"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_refused_with_its_place(name, text, words):
    with pytest.raises(InvalidInput, match=words):
        parse_prompts(text, name)


cells = st.text(st.sampled_from('ab ,;|"\t\n{é'), max_size=12).map(lambda text: f"x{text}y")


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_what_a_csv_or_json_writer_wrote_comes_back(rows, separator):
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([("prompt", "expected"), *rows])
    lines = "\n".join(json.dumps({"prompt": prompt, "expected": answer}) for prompt, answer in rows)
    wanted = [(prompt, (answer,)) for prompt, answer in rows]
    assert read(parse_prompts(table.getvalue(), "p.csv")) == read(parse_prompts(lines, "p.jsonl")) == wanted


def test_the_example_needs_no_judge_and_gives_no_answer_away():
    prompts = read_prompts(ROOT / "examples/model-written-prompts.jsonl").prompts
    assert len(prompts) == 20
    for prompt in prompts:
        assert prompt.expected
        assert not any(answer.lower() in prompt.text.lower() for answer in prompt.expected)
