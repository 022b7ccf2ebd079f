"""Sums up the replies and verdicts of a finished comparison."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from functions.arena.compare.evidence import conclude, pair_of
from seatrial.comparing.records import ComparedPrompt, Contender, Findings
from seatrial.registry.entry import Entry


def findings_of(entries: Sequence[Entry], rows: Sequence[ComparedPrompt]) -> Findings:
    names = [entry.id for entry in entries]
    counts = Counter((verdict.a, verdict.b, verdict.outcome) for row in rows for verdict in row.verdicts)
    pairs = [
        pair_of(a, b, counts[a, b, "a"], counts[a, b, "b"], counts[a, b, "tie"] + counts[a, b, "unjudged"])
        for a, b in itertools.combinations(names, 2)
    ]
    return conclude(names, pairs).replace(models=tuple(_contender(entry, rows) for entry in entries))


def _contender(entry: Entry, rows: Sequence[ComparedPrompt]) -> Contender:
    own = [(row.prompt, reply) for row in rows for reply in row.replies if reply.submission_id == entry.id]
    scores = [reply.score or 0 for prompt, reply in own if prompt.expected]
    given = [reply for _, reply in own if reply.error is None]
    seconds = sorted(reply.seconds for reply in given)
    gpu = None if entry.is_blend else entry.inspection.gpu

    def percentile(share: float) -> float | None:
        return seconds[math.ceil(share * len(seconds)) - 1] if seconds else None

    return Contender(
        submission_id=entry.id,
        expected_score=fmean(scores) if scores else None,
        failed_replies=len(own) - len(given),
        p50=percentile(0.5),
        p90=percentile(0.9),
        mean_output_tokens=fmean(reply.output_tokens for reply in given) if given else None,
        cost_per_1000=1000 * fmean(seconds) / 3600 * gpu.price_per_hour if gpu and seconds else None,
    )
