"""One reply: fit the prompt, sample candidates, rank them."""

import random

from gpu.models.vocabulary import Vocabulary
from gpu.predictor.engines.engine import COLDEST, Engine
from gpu.predictor.fitting import fit, fit_text
from gpu.predictor.reward import RewardModel
from seatrial.serving.spec import PredictorSpec
from seatrial.submission.fields import GenerationParams
from seatrial.submission.formatter import Conversation
from seatrial.submission.records import Candidate, Reply


class Responder:
    def __init__(self, spec: PredictorSpec, vocabulary: Vocabulary, engine: Engine, reward: RewardModel | None) -> None:
        self._spec, self._vocabulary, self.engine, self._reward = spec, vocabulary, engine, reward

    def reply(self, source: Conversation | str, params: GenerationParams, seed: int | None) -> Reply:
        """A text is continued as it is. A conversation goes through the formatter, and its reply is trimmed."""
        if isinstance(source, str):
            prompt, tokens = fit_text(source, self._vocabulary, params.max_input_tokens)
        else:
            prompt, tokens = fit(source, self._spec.formatter, self._vocabulary, params.max_input_tokens)
        if params.temperature < COLDEST:  # the candidates would all be the same, and vLLM refuses to write them
            params = params.replace(temperature=0.0, best_of=1)
        # Scattered, since vLLM gives candidate i the seed plus i, and adjacent seeds would share candidates.
        drafts = self.engine.sample(tokens, params, random.Random(None if seed is None else str(seed)).getrandbits(62))
        texts = [draft.text for draft in drafts]
        if self._reward:
            context = self._reward.context(source)
            scores = self._reward.scores([context + text for text in texts])
        else:
            context, scores = None, [draft.mean_log_probability for draft in drafts]
        best = max(range(len(drafts)), key=lambda index: (bool(texts[index].strip()), scores[index]))
        shown = texts if isinstance(source, str) else [text.strip() for text in texts]
        return Reply(
            model_input=prompt,
            reward_input=None if context is None else context + texts[best],
            model_output=shown[best],
            model_name=self._spec.name,
            candidates=tuple(Candidate(text=text, score=score) for text, score in zip(shown, scores, strict=True)),
            input_tokens=len(tokens),
            output_tokens=drafts[best].length,
            finish_reason=drafts[best].finish_reason or "stop",
        )
