import os
import subprocess

import pytest

from seatrial.serving.spec import MODULE, SPEC_VARIABLE, TOKEN_VARIABLE
from seatrial.store import Location
from seatrial.work.in_child import python
from tests.support.predictors import predictor, spec_for, stored
from tests.support.stores import new_bucket
from tests.support.tools import free_port

SPEC = spec_for(Location(url="unused"))


def last_words(spec, *arguments):
    with predictor(spec, *arguments) as running:
        assert running.process.wait(120) == 1
        (line,) = running.lines
        return line


def flip_a_byte(location):
    store = location.open()
    data = bytearray(store.read("model.safetensors"))
    data[-1] ^= 1
    store.write("model.safetensors", bytes(data))


def test_a_flipped_byte_in_a_folder_stops_the_start(tiny_model, tiny_reward, tmp_path):
    model, reward = stored(tiny_model, tmp_path / "model"), stored(tiny_reward, tmp_path / "reward")
    flip_a_byte(reward)
    assert "reward/model.safetensors does not match its digest. Resubmit" in last_words(spec_for(model, reward))


def test_files_without_a_manifest_are_not_served(tiny_model):
    assert "has no manifest" in last_words(spec_for(Location.of(str(tiny_model))))


def test_files_in_s3_are_fetched_checked_and_removed_at_the_end(tiny_model, tiny_reward, minio, tmp_path):
    bucket = new_bucket(minio)
    spec = spec_for(stored(tiny_model, bucket / "cook-v1"), stored(tiny_reward, bucket / "cook-v1_reward"))
    scratch = tmp_path / "scratch"
    with predictor(spec, "--scratch", str(scratch)) as running:
        assert running.ready().chat().reward_input
        assert len(list(scratch.glob("*/model.safetensors"))) == 2
    assert (running.process.returncode, list(scratch.iterdir())) == (0, [])

    flip_a_byte(spec.model_files)
    assert "cook-v1/model.safetensors does not match its digest" in last_words(spec, "--scratch", str(scratch))


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({SPEC_VARIABLE: SPEC.as_variable()}, f"{TOKEN_VARIABLE} is not set"),
        ({SPEC_VARIABLE: "{}", TOKEN_VARIABLE: "t"}, "is not a predictor's spec"),
        ({SPEC_VARIABLE: SPEC.replace(format=99).as_variable(), TOKEN_VARIABLE: "t"}, "Use a newer image"),
    ],
)
def test_a_wrong_setup_is_one_line(variables, message):
    command = [*python(MODULE), "--port", str(free_port())]
    run = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    (line,) = run.stderr.splitlines()
    assert run.returncode == 1
    assert message in line
