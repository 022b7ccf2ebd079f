from dataclasses import replace

import pytest

from seatrial.checkpoint.sizing import WORKING_BYTES, Demand, choose, likely_scheme
from seatrial.config.settings import GpuOffer
from seatrial.errors import BadModel, InvalidInput

T4 = GpuOffer(name="T4", memory_gib=15, compute_capability=7.5, price_per_hour=0.5)
L4 = GpuOffer(name="L4", memory_gib=22, compute_capability=8.9, price_per_hour=0.8, max_count=4)
A100 = GpuOffer(name="A100", memory_gib=80, compute_capability=8.0, price_per_hour=2.5, max_count=8)
B200 = GpuOffer(name="B200", memory_gib=180, compute_capability=10.0, price_per_hour=6)
V100 = GpuOffer(name="V100", memory_gib=32, compute_capability=7.0, price_per_hour=1)


def llama(billions, **changes):
    width = {"none": 2, "fp8": 1, "int8": 1, "int4": 0.52}
    demand = Demand(
        lambda s: int(billions * 1e9 * width[s]), layers=32, heads=32, kv_heads=8, head_dim=128, tokens=2304
    )
    return replace(demand, **changes)


def chosen(demand, scheme="auto", offers=(A100, L4, T4)):
    scheme, gpu = choose(demand, scheme, offers)
    return scheme, gpu.name, gpu.count, gpu.price_per_hour


def test_without_gpus_auto_is_int8_on_a_cpu():
    assert choose(llama(8), "auto", ()) == ("int8", None)
    assert choose(llama(8), "fp8", ()) == ("fp8", None)


def test_the_cheapest_that_fits_wins_with_the_scheme_it_runs_well():
    assert chosen(llama(8)) == ("int8", "T4", 1, 0.5)
    assert chosen(llama(13)) == ("fp8", "L4", 1, 0.8)
    assert chosen(llama(30)) == ("fp8", "L4", 2, 1.6)
    assert chosen(llama(70)) == ("int8", "A100", 1, 2.5)
    assert chosen(llama(120)) == ("int8", "A100", 2, 5.0)
    assert chosen(llama(8), offers=[V100])[0] == "none"


def test_the_cache_of_llama_3_8b_is_128_kib_a_token():
    assert llama(0, tokens=1000).bytes_per_gpu("fp8", 1) - WORKING_BYTES == 1000 * 128 * 1024


def test_the_cache_and_the_reward_model_count():
    assert chosen(llama(8, tokens=40_000))[1] == "L4"
    assert chosen(llama(8, reward_parameters=3_000_000_000))[1] == "L4"


def test_it_never_drops_to_int4_unasked():
    with pytest.raises(BadModel, match=r"fits no GPU.*int8 on 1 x T4 it needs 20\.9 GiB.*13\.5.*int4"):
        choose(llama(20), "auto", [T4])
    assert chosen(llama(20), "int4", [T4]) == ("int4", "T4", 1, 0.5)
    assert likely_scheme(llama(200), [T4, L4]) == "fp8"


def test_a_count_must_divide_the_heads():
    assert chosen(llama(30, heads=9, kv_heads=3))[1:3] == ("A100", 1)


def test_a_scheme_that_no_gpu_runs_is_refused():
    with pytest.raises(InvalidInput, match=r"B200.*int8") as refusal:
        choose(llama(8), "int8", [B200])
    assert refusal.value.field == "scheme"
