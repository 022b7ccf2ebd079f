"""A comparison's request, progress and result: the same values from the CLI, the API and the client."""

from typing import Annotated, Literal

from pydantic import Field

from seatrial.comparing.prompts import Prompt
from seatrial.values import Input, Text, Value

ComparisonStatus = Literal["running", "done", "failed"]
Outcome = Literal["a", "b", "tie", "unjudged"]
"""Which of a pair did better on one prompt. `unjudged` is a judge's answer that could not be read, and is a tie."""


class ComparisonRequest(Input):
    submission_ids: Annotated[tuple[Text, ...], Field(max_length=100, fail_fast=True)]
    """Ids, or aliases, which stand for what they point to now."""
    prompts: tuple[Prompt, ...] = Field(fail_fast=True)
    reward_model: Annotated[Text, Field(max_length=500)] | None = None
    """Judges the prompts without `expected`, in place of the environment's judge."""
    title: Annotated[Text, Field(max_length=255)] = ""


class Pair(Value):
    """The counts are those of `a`."""

    a: str
    b: str
    wins: int
    losses: int
    ties: int
    win_share: float | None
    """Of the prompts that were not tied."""
    interval: tuple[float, float]
    """The exact 95% interval of that share."""


class Contender(Value):
    """One submission's side of a comparison. The percentiles are seconds for a whole reply."""

    submission_id: str
    expected_score: float | None
    """Its mean score, from 0 to 1, on the prompts that have `expected`."""
    failed_replies: int
    p50: float | None
    p90: float | None
    mean_output_tokens: float | None
    cost_per_1000: float | None
    """Dollars of GPU time for 1,000 replies given one at a time. None without a GPU."""


class Findings(Value):
    winner: str | None = None
    conclusion: str | None = None
    more_prompts: int | None = None
    """About how many more it would take to name a winner. None if there is one, or if more would not help."""
    pairs: tuple[Pair, ...] = ()
    models: tuple[Contender, ...] = ()


class Comparison(Findings):
    comparison_id: str
    title: str
    developer: str
    timestamp: str
    status: ComparisonStatus
    error: str | None
    submission_ids: tuple[str, ...]
    prompts: int
    repeated_prompts: int
    """Those left out because they were given before. A repeat is no new evidence."""
    judged_prompts: int
    """Those without `expected`."""
    judge: str | None
    label: Literal["model-labelled"] | None
    """Set when a judge or a reward model decides any prompt. No comparison counts towards the ratings."""
    replies_done: int
    verdicts_done: int

    @property
    def replies_total(self) -> int:
        return self.prompts * len(self.submission_ids)

    @property
    def verdicts_total(self) -> int:
        return self.replies_total * (len(self.submission_ids) - 1) // 2

    def progress(self) -> str:
        if self.replies_done < self.replies_total:
            return f"{self.replies_done:,} of {self.replies_total:,} replies"
        return f"{self.verdicts_done:,} of {self.verdicts_total:,} verdicts"

    def basis(self) -> str:
        """What decided the prompts."""
        parts = []
        if self.prompts > self.judged_prompts:
            parts.append(f"{self.prompts - self.judged_prompts:,} scored against their expected answers")
        if self.judged_prompts:
            parts.append(f"{self.judged_prompts:,} model-labelled by {self.judge}")
        if self.repeated_prompts:
            parts.append(f"{self.repeated_prompts:,} more left out as repeats")
        return f"{self.prompts:,} prompts: {', '.join(parts)}"


class ComparedReply(Value):
    submission_id: str
    text: str
    seconds: float
    output_tokens: int
    error: str | None = None
    """Why there is no reply. It loses to any reply."""
    score: float | None = None
    """Against the expected answer, or from the reward model."""


class Verdict(Value):
    a: str
    b: str
    outcome: Outcome


class ComparedPrompt(Value):
    number: int
    prompt: Prompt
    replies: tuple[ComparedReply, ...]
    verdicts: tuple[Verdict, ...]
    labelled_by: str
    """`expected`, or `model-labelled:` and the name of the judge or reward model."""

    def record_of(self, submission_id: str) -> tuple[int, int, int]:
        """Its wins, losses and ties against the others on this prompt."""
        own = [verdict for verdict in self.verdicts if submission_id in (verdict.a, verdict.b)]
        winners = [
            verdict.a if verdict.outcome == "a" else verdict.b for verdict in own if verdict.outcome in ("a", "b")
        ]
        wins = winners.count(submission_id)
        return wins, len(winners) - wins, len(own) - len(winners)

    def standing_of(self, submission_id: str) -> str:
        """The same in words."""
        counts = dict(zip(("won", "lost", "tied"), self.record_of(submission_id), strict=True))
        if sum(counts.values()) == 1:
            return max(counts, key=counts.__getitem__)
        return ", ".join(f"{word} {count}" for word, count in counts.items() if count)
