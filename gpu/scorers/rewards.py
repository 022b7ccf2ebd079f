"""The reward job: a reward model scores the replies of a comparison."""

import tempfile
from pathlib import Path

import torch

from gpu.models.classifier import Classifier
from gpu.models.threads import share_cores
from gpu.quantize.job import prepare
from seatrial.serving.messages import as_conversation
from seatrial.store import Location
from seatrial.submission.formatter import Formatter
from seatrial.work.in_child import Reporter
from seatrial.work.jobs import Preparation, QuantizeJob, RewardJob, Rewards

MAX_TOKENS = 4096


def score_replies(job: RewardJob, reporter: Reporter) -> Rewards:
    """A developer names this model, so it is fetched and checked as a submission's is, and nothing of it is kept."""
    share_cores()
    with tempfile.TemporaryDirectory(prefix="seatrial-reward-", dir=job.scratch) as scratch:
        folder = Path(scratch) / "files"
        model = Preparation(facts=job.facts, destination=Location.of(str(folder)))
        prepare(QuantizeJob(model=model, hub_token=job.hub_token, scratch=job.scratch), reporter)
        classifier = Classifier(folder, "cuda" if torch.cuda.is_available() else "cpu")
        texts = [f"{Formatter().render(as_conversation(text.messages))} {text.reply}" for text in job.texts]
        return Rewards(scores=tuple(classifier.rewards(texts, limit=MAX_TOKENS)))
