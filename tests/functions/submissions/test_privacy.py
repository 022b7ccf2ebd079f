"""What one party gave is not shown to, or done with the rights of, another."""

import shutil

import pytest

from functions.submissions.submit import resubmit
from seatrial.callers import OPERATOR, Caller
from seatrial.errors import BadModel
from tests.support.pool import whole_reply
from tests.support.predictors import GREETING, answering, said
from tests.support.records import add_record
from tests.support.site import Site


def test_an_alias_shows_its_prompt_to_its_developer_alone(tmp_path):
    with Site(tmp_path) as site, site.platform() as platform, answering(lambda *_: said("Stew.")) as endpoint:
        name = add_record(platform.registry, developer="ada").id
        platform.registry.submissions.update(name, url=endpoint.url)
        platform.registry.aliases.move("chat", name)
        own, other = (whole_reply(platform, Caller(name=who), "chat", GREETING) for who in ("ada", "bob"))
    assert (own.model_input, other.model_input, other.model_output) == ("the prompt", "", "Stew.")


def test_resubmitting_a_developers_repo_never_reads_the_operators_folder(tmp_path, hub, tiny_model, monkeypatch):
    shutil.copytree(tiny_model, tmp_path / "checkpoints/final")
    monkeypatch.chdir(tmp_path)
    with Site(tmp_path) as site, site.platform() as platform:
        name = add_record(platform.registry, "checkpoints/final").id
        with pytest.raises(BadModel, match="missing, private or gated"):
            resubmit(platform, OPERATOR, name)
