from contextlib import closing

import pytest

from seatrial.registry import Registry
from seatrial.registry.listing import Total
from seatrial.submission.lifecycle import Status
from seatrial.submission.records import Gpu
from tests.support.records import add_record


def test_totals_sum_gpus_prices_and_costs_by_status(database_url):
    pair = Gpu(name="L4", count=2, price_per_hour=1.5)
    with closing(Registry(database_url)) as registry:
        for gpu in (pair, pair, None):
            add_record(registry, gpu=gpu)
        add_record(registry, status=Status.TORNDOWN, gpu=pair, deployed_seconds=7200)
        totals = registry.listing.totals()
    assert totals[Status.DEPLOYED].replace(cost=0) == Total(submissions=3, gpus=4, price_per_hour=3)
    assert totals[Status.DEPLOYED].cost > 0
    assert totals[Status.TORNDOWN].cost == pytest.approx(3)
    assert totals[Status.FAILED] == Total()
