"""Each phrase is built from the code's own figure, so a limit cannot change without docs/security.md."""

import re
from functools import reduce
from types import SimpleNamespace

import pytest

from functions.capacity import gate
from functions.operating import keys
from functions.pipeline import outgoing_webhooks
from functions.releases import aliases
from functions.submissions import limits, submit
from functions.web.console import leaderboard, sign_in, visit
from functions.web.console.submissions.submit import MAX_FORM_CHARACTERS
from functions.web.limits import admission, bodies, bursts, connections, pacing, right_of_way, senders
from functions.web.limits.lanes import Lanes
from gpu.predictor.server import openai_routes, service
from gpu.predictor.templates import chat_template, sandbox
from seatrial import documents
from seatrial.checkpoint import isolation, side_files, tensors, weights
from seatrial.checkpoint.adapters import config as adapter_config
from seatrial.checkpoint.adapters import low_rank
from seatrial.checkpoint.architectures import blueprint
from seatrial.checkpoint.refusals import contradictions
from seatrial.checkpoint.repairs import heads
from seatrial.checkpoint.repos import files, hub
from seatrial.checkpoint.tokenizer import pipeline, vocabulary
from seatrial.comparing import prompts, prompts_file
from seatrial.comparing.records import ComparisonRequest
from seatrial.config.settings import Compare, Limits, Settings
from seatrial.registry import events, logs
from seatrial.registry.traffic import usage
from seatrial.serving import body_limit, openai_requests
from seatrial.submission import file as submission_file
from seatrial.submission.fields import GenerationParams, Submission
from seatrial.submission.formatter import Conversation, Formatter, Message
from seatrial.votes import Feedback
from tests.support.tools import ROOT

PAGE = " ".join((ROOT / "docs/security.md").read_text().split())
DAY = 86400


def size(count):
    unit, name = next(pair for pair in ((2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB")) if count % pair[0] == 0)
    return f"{count // unit} {name}"


def most(model, field):
    schema = model.model_json_schema()["properties"][field]
    schema = schema.get("anyOf", [schema])[0]
    return next(f"{schema[key]:,}" for key in ("maxLength", "maxItems", "maximum") if key in schema)


def literal(path, pattern):
    """For a figure that has no name in the code. `#` stands for it in the pattern."""
    [figure] = re.findall(re.escape(pattern).replace(r"\#", r"(\d+)"), (ROOT / path).read_text())
    return int(figure)


def setting(name):
    value = reduce(getattr, name.split("."), Settings())
    if value is None:
        return f"`{name}`, no limit"
    if name.endswith("parameters"):
        return f"`{name}`, {value / 10**9:g} billion"
    return f"`{name}`, {size(value)}" if "bytes" in name else f"`{name}`, {value:,g}"


def lane_row(lane):
    share = "Half" if lane._per_caller >= lane.slots else lane._per_caller
    waiting = f"{lane._queue:,}, for {lane._wait_seconds} s" if lane._queue else "None"
    return f"{lane.slots} | {share} | {waiting} |"


def side_file(name):
    return size(side_files.LIMITS[name])


def is_on_page(phrase):
    """A figure must match whole: 4 is not in 64, 4,096 or 4.5."""
    return re.search(rf"(?<!\d)(?<!\d[,.]){re.escape(phrase)}(?![,.]?\d)", PAGE) is not None


SETTINGS = [
    *(f"limits.{name}" for name in Limits.model_fields if name != "feedback_relays"),
    *(f"compare.{name}" for name in Compare.model_fields),
    *(f"serving.{name}" for name in ("concurrency", "queue", "reply_seconds", "wake_seconds", "max_awake")),
    *("serving.ready_seconds", "serving.ready_seconds_per_gib", "stress.max_median_seconds"),
    "retention.conversation_days",
]
REQUESTS = [
    f"{size(admission.SIGN_IN_BYTES)} for the sign-in form",
    f"{bodies.MAX_JSON_PARTS:,} strings, lists and objects, and {bodies.MAX_JSON_ITEMS:,} items",
    f"{bodies.MAX_FORM_FIELDS:,} fields and {bodies.MAX_FORM_ESCAPES:,} escaped bytes",
    f"multipart {bodies.MAX_FORM_LINES:,} lines. {MAX_FORM_CHARACTERS:,} characters in the submit form",
    f"{submission_file.MAX_VALUES:,} keys and values, {literal('seatrial/documents.py', 'aliases > #')} aliases",
    f"brackets {documents.MAX_YAML_DEPTH} deep",
    f"{size(documents.SIZE_LIMIT)} at the command line. {prompts_file.MAX_ROWS:,} rows of prompts",
    f"{submission_file.VALUE_LIMIT:,} characters in a pasted record's value",
    f"A body's arrival | {body_limit.BODY_SECONDS} s",
    *(f"reading | At most {seconds} s" for seconds in {connections.REQUEST_SECONDS, connections.STALLED_SECONDS}),
    f"{connections.FREE_PIECES:,}, and one more for each {connections.BYTES_PER_PIECE} bytes",
    f"not fully arrived | {connections.MAX_UNFINISHED:,}",
    f"{bodies.BODIES_PER_CALLER} of the largest size. Those up to {size(bodies.SMALL_BYTES)}",
    f"models to wake | {gate.MAX_WAITING}",
    f"{openai_routes.MAX_PROMPTS} prompts in a completion, or {service.MAX_INPUTS} in a KServe request",
    f"accepted in the last {senders.KNOWN_KEY_SECONDS // 60} minutes",
]
SLOWING = [
    f"{bursts.AT_ONCE} requests start at once, and the rest at {bursts.TIMES_THE_RATE} times",
    f"or {bursts.MIN_PER_SECOND} a second, whichever is more. None waits over {bursts.MAX_WAIT_SECONDS} s",
    f"{pacing.SECONDS_PER_ANSWER} s, or {pacing.SECONDS_PER_RETRY_LATER} s for a 429 or 503",
    f"1 s for each {size(pacing.BYTES_PER_SECOND)} of its body",
    f"over {pacing.BURST_SECONDS} s, a refusal waits for the excess, at most {pacing.MAX_WAIT_SECONDS} s",
    f"up to {pacing.SECONDS_PER_WAITER} s for each",
    f"waits already, at most {pacing.MAX_CROWD_SECONDS} s",
    f"malformed body of over {size(bodies.SMALL_BYTES)}",
    f"sent none for {admission.MALFORMED_SECONDS} s",
    f"up to {right_of_way.MAX_WAIT_SECONDS} s while another request",
    f"up to {right_of_way.MAX_WAIT_SECONDS} s more for a gap",
    f"is in its first {right_of_way.HELD_SECONDS} s",
    f"caller and lane, for {right_of_way.MAX_LINE_SECONDS} s at most",
    f"started in the last {right_of_way.TURN_SECONDS * 1000:g} ms",
    f"the whole debt first, which takes {pacing.BURST_SECONDS} s",
]
FIELDS = [
    *{f"{most(Submission, name)} for a repo" for name in ("model_repo", "base_repo", "reward_repo")},
    f"{most(Submission, 'model_name')} for `model_name`",
    f"{literal('seatrial/submission/fields.py', '[!-~]{1,#}')} for `hf_auth_token`",
    f"{literal('functions/web/api/submissions.py', '[!-~]{1,#}')} for `Idempotency-Key`",
    f"{literal('seatrial/checkpoint/repos/sources.py', '.-]{0,#}') + 2} on each side of the slash",
    f"{literal('seatrial/checkpoint/repos/sources.py', '+-]{0,#}') + 1} for its revision",
    *{f"end at {most(GenerationParams, name)}" for name in ("top_k", "max_input_tokens", "max_output_tokens")},
    f"template | {most(Formatter, 'bot_template')}",
    f"{literal('seatrial/submission/formatter.py', 'len(found) > #')} placeholders",
    f"2 to {submit.BLEND_SIZE} submissions",
    f"{most(Conversation, 'chat_history')} messages in `chat_history`, and {most(Message, 'sender')} for a speaker's",
    f"{most(openai_requests.ChatCompletionRequest, 'messages')} messages, or {most(Conversation, 'chat_history')}",
    f"{most(openai_requests.Request, 'model')} for `model`, and `logprobs` up to {openai_requests.MAX_LOGPROBS}",
    f"{most(Feedback, 'messages')} messages, {most(Feedback, 'text')} for `text`",
    f"{most(Feedback, 'conversation_id')} for `conversation_id`",
    f"{most(ComparisonRequest, 'title')} for `title`, {most(ComparisonRequest, 'reward_model')} for `reward_model`",
    f"{most(prompts.Prompt, 'messages')} messages and {most(prompts.Prompt, 'expected')} expected answers",
    f"answers, of {prompts.MAX_CHARACTERS:,} in all",
    f"{literal('functions/web/api/submissions.py', 'ge=1, le=#'):,} `hours`",
    f"{most(leaderboard.View, 'q')} for the console's search",
    f"A key | {literal('seatrial/registry/traffic/keys.py', ']{0,#}') + 1} for its name",
    f"at most {keys.MAX_LIFETIME_DAYS:,} days away",
    f"{literal('seatrial/registry/traffic/aliases.py', ']{0,#}') + 1} for its name, {aliases.MAX_REASON} for a",
]
STORED = [
    f"cut at {logs.ENTRY_LENGTH:,} characters",
    f"counts as {size(limits.SUBMISSION_BYTES)} more",
    f"a sample of {usage.SAMPLE_SLOTS} chats",
    f"webhook gets {outgoing_webhooks.DELIVERY_SECONDS} s",
    f"given up after {events.OUTBOX_SECONDS / DAY:g} days",
    f"within {sign_in.LINK_MINUTES} minutes, and a sign-in lasts {visit.COOKIE_SECONDS / DAY:g} days",
]
NAMED_FILES = ("tokenizer.json", "tokenizer_config.json", "added_tokens.json", "config.json")
VOCABULARIES = [name for name in side_files.LIMITS if name.startswith(("vocab", "merges")) or name.endswith(".model")]
REPOS = [
    f"{size(isolation.MEMORY_BYTES)} of memory",
    f"{isolation.CPU_SECONDS} CPU seconds and {isolation.WALL_SECONDS} s in all",
    f"{size(hub.ANSWER_LIMIT)} of JSON each, {hub.MAX_PAGES} pages of file names, and {hub.MAX_REDIRECTS} redirects",
    f"experts of {blueprint.MAX_COPIES:,}, sizes up to {contradictions.MAX_NUMBER:,}",
    f"{blueprint.MAX_BUFFERS:,} numbers in masks",
    f"Nested {side_files.MAX_DEPTH} deep",
    f"{heads.MAX_LABELS:,} labels",
    f"{weights.MAX_SHARDS:,} shards, an index of {size(weights.INDEX_LIMIT)}",
    f"headers of {size(tensors.HEADER_LIMIT)} each and {size(weights.HEADERS_LIMIT)} in all",
    f"{literal('seatrial/checkpoint/tensors.py', 'len(value) <= #')} dimensions",
    f"a name of {literal('seatrial/checkpoint/tensors.py', 'len(name) <= #')} characters",
    f"unpack to {literal('gpu/quantize/pickles.py', '# * path.stat().st_size + MIB')} times its size plus 1 MiB",
    f"config of {size(adapter_config.LIMIT)}, {adapter_config.PATTERN_SECONDS} s for its regular expressions",
    f"{size(low_rank.FACTOR_LIMIT)} for one factor",
    *(f"`{name}` {side_file(name)}" for name in ("tokenizer.json", "added_tokens.json", "config.json")),
    f"`tokenizer_config.json` and `added_tokens.json` {side_file('tokenizer_config.json')}",
    *{f"a vocabulary {side_file(name)}" for name in VOCABULARIES},
    *{f"the rest {side_file(name)}" for name in side_files.LIMITS.keys() - {*NAMED_FILES, *VOCABULARIES}},
    f"One value for each {files.BYTES_PER_VALUE} bytes",
    f"{pipeline.MAX_STEPS} steps in each part. They may grow a text {pipeline.MAX_GROWTH} times",
    f"repeat it {literal('seatrial/checkpoint/tokenizer/pipeline.py', 'copies > #')} times",
    f"add {pipeline.MAX_ADDED_TOKENS} tokens and pad it to {pipeline.MAX_PADDING:,}",
    f"{vocabulary.MAX_TOKEN_CHARACTERS:,} characters a token",
    f"{sandbox.CPU_SECONDS} CPU seconds and {size(sandbox.MEMORY_BYTES)}",
    f"twice its input plus {chat_template.MAX_OWN_CHARACTERS:,} characters",
]


@pytest.mark.parametrize(
    "phrases",
    [[setting(name) for name in SETTINGS], REQUESTS, SLOWING, FIELDS, STORED, REPOS],
    ids=["settings", "requests", "slowing", "fields", "stored", "repos"],
)
def test_the_page_gives_the_figures_of_the_code(phrases):
    assert [phrase for phrase in phrases if not is_on_page(phrase)] == []


def test_the_page_names_every_limits_setting():
    assert [name for name in Limits.model_fields if f"`limits.{name}`" not in PAGE] == []


def test_each_lane_has_its_row():
    checks = senders.Senders(SimpleNamespace(settings=Settings()))
    for lane in (*Lanes(Limits()).all, checks._known, checks._unknown):
        row = rf"\| {lane.name} \| [^|]+ \| (`[\w.]+`, )?{re.escape(lane_row(lane))}"
        assert re.search(row, PAGE), f"{lane.name}: {lane_row(lane)}"
