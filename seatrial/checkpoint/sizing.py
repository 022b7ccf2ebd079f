"""The cheapest GPUs that hold a submission, and the scheme that they run well."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from seatrial.config.settings import GpuOffer
from seatrial.errors import BadModel, InvalidInput
from seatrial.submission.fields import Scheme, SchemeChoice
from seatrial.submission.records import Gpu

GIB = 2**30
USABLE_SHARE = 0.9
WORKING_BYTES = 2 * GIB
"""On each GPU, for activations and CUDA graphs."""

CPU_SCHEME: Scheme = "int8"
# The compute capabilities on which vLLM has kernels, from the first up to but not including the second.
_RUNS = {"fp8": (7.5, math.inf), "int8": (7.5, 10.0), "int4": (7.5, math.inf), "none": (0.0, math.inf)}
_NATIVE_FP8 = 8.9


@dataclass(frozen=True)
class Demand:
    weight_bytes: Callable[[Scheme], int]
    layers: int
    heads: int
    kv_heads: int
    head_dim: int
    tokens: int
    """In the KV cache at once: every candidate of every concurrent request, at full length."""
    reward_parameters: int = 0

    def bytes_per_gpu(self, scheme: Scheme, count: int) -> int:
        """On the first GPU, which also holds the whole reward model."""
        # Keys and values, 16 bits each. A head is never split: past one for each GPU, heads are repeated.
        cache = 2 * 2 * self.layers * math.ceil(self.kv_heads / count) * self.head_dim * self.tokens
        return self.weight_bytes(scheme) // count + cache + 2 * self.reward_parameters + WORKING_BYTES

    def splits(self, count: int) -> bool:
        return self.heads % count == 0 and (self.kv_heads % count == 0 or count % self.kv_heads == 0)


def choose(demand: Demand, choice: SchemeChoice, offers: Sequence[GpuOffer]) -> tuple[Scheme, Gpu | None]:
    """No offers means a CPU. The price is that of all the GPUs together."""
    if not offers:
        return CPU_SCHEME if choice == "auto" else choice, None
    able = [(offer, scheme) for offer in offers if _runs(offer, scheme := _scheme(offer, choice))]
    if not able:
        names = ", ".join(offer.name for offer in offers)
        raise InvalidInput(f"no GPU of this environment ({names}) runs {choice}. Use the scheme auto.", "scheme")
    fitting = [
        (scheme, Gpu(name=offer.name, count=count, price_per_hour=round(offer.price_per_hour * count, 6)))
        for offer, scheme in able
        for count in _counts(demand, offer)
        if demand.bytes_per_gpu(scheme, count) <= _usable(offer)
    ]
    if fitting:
        return min(fitting, key=lambda pair: (pair[1].price_per_hour, pair[1].count))
    offer, scheme = max(able, key=lambda pair: pair[0].memory_gib * _counts(demand, pair[0])[-1])
    count = _counts(demand, offer)[-1]
    smaller = "ask for the scheme int4, " if choice not in ("int4", "none") else ""
    raise BadModel(
        f"it fits no GPU of this environment. As {scheme} on {count} x {offer.name} it needs "
        f"{demand.bytes_per_gpu(scheme, count) / GIB:.1f} GiB of each, and {_usable(offer) / GIB:.1f} are usable. "
        f"Lower best_of or max_input_tokens, {smaller}or add a larger GPU to `gpus`."
    )


def likely_scheme(demand: Demand, offers: Sequence[GpuOffer]) -> Scheme:
    """What `auto` means for files that may be served elsewhere, and so need not fit."""
    try:
        return choose(demand, "auto", offers)[0]
    except BadModel:
        return _scheme(max(offers, key=lambda offer: offer.memory_gib), "auto")


def _scheme(offer: GpuOffer, choice: SchemeChoice) -> Scheme:
    if choice != "auto":
        return choice
    if offer.compute_capability >= _NATIVE_FP8:
        return "fp8"
    return "int8" if _runs(offer, "int8") else "none"


def _runs(offer: GpuOffer, scheme: Scheme) -> bool:
    first, past = _RUNS[scheme]
    return first <= offer.compute_capability < past


def _counts(demand: Demand, offer: GpuOffer) -> list[int]:
    return [2**power for power in range(offer.max_count.bit_length()) if demand.splits(2**power)]


def _usable(offer: GpuOffer) -> float:
    return offer.memory_gib * GIB * USABLE_SHARE
