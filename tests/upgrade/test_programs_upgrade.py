import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.release import as_release, release_folder
from tests.support.site import Site

SURFACE = """
import inspect, json, sys, typer, seatrial
from functions.cli.main import app
from functions.context import Platform
from functions.web.server import create_app
from functions.cli.options import environment

def commands(command, path):
    yield from (f"{path} {flag}" for param in command.params for flag in param.opts if flag.startswith("-"))
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{path} {name}")

def members(name):
    kind = getattr(seatrial, name)
    yield name
    yield from (f"{name}.{field}" for field in getattr(kind, "model_fields", ()))
    for member, value in vars(kind).items():
        if inspect.isfunction(value) and (member == "__init__" or not member.startswith("_")):
            yield from (f"{name}.{member}({argument})" for argument in inspect.signature(value).parameters)

with Platform(environment("local")) as platform:
    paths = create_app(platform).openapi()["paths"]
found = [f"{method} {path}" for path, methods in paths.items() for method in methods]
found += commands(typer.main.get_command(app), "seatrial")
found += [member for name in seatrial.__all__ for member in members(name)]
json.dump(found, sys.stdout)
"""


def python(*arguments, cwd, **variables):
    command = [sys.executable, "-P", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=os.environ | variables, stdout=subprocess.PIPE, check=True).stdout


def test_every_released_route_command_flag_and_python_name_is_still_offered(tmp_path):
    released = set(json.loads(python("-c", SURFACE, cwd=tmp_path, **as_release())))
    assert {"post /models/submit", "seatrial teardown --yes", "Client.wait(timeout)"} <= released
    assert released - set(json.loads(python("-c", SURFACE, cwd=tmp_path))) == set()


@pytest.mark.parametrize("client", ["released", "current"])
def test_a_program_written_against_the_release_runs_against_todays_server(tmp_path, hub, tiny_model, client):
    hub.add("org/tiny", tiny_model)
    variables = as_release() if client == "released" else {}
    with Site(tmp_path) as site, site.serving() as links:
        key = site.run("keys", "create", "dev")["key"]
        python(
            Path(__file__).with_name("released_program.py"), links["url"], key, "org/tiny", cwd=tmp_path, **variables
        )
        remote = {"SEATRIAL_URL": links["url"], "SEATRIAL_API_KEY": key}
        assert [record["status"] for record in site.run("list", **remote, **variables)] == ["torndown"]


@pytest.mark.parametrize("name", ["local", "staging", "prod"])
def test_the_releases_stack_files_give_the_same_settings(name):
    script = (
        "import sys; from functions.cli.options import environment; "
        "print(environment(sys.argv[1]).settings.model_dump_json(exclude_unset=True))"
    )
    released = json.loads(python("-c", script, name, cwd=release_folder(), **as_release()))
    assert json.loads(python("-c", script, name, cwd=release_folder())) == released
