"""Commands of the arena: the leaderboard, blends, and people's preferences."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from functions.cli import options, output, views
from functions.cli.options import Env, Json

app = typer.Typer()


@app.command()
def leaderboard(env: Env = "local", as_json: Json = False) -> None:
    """List submissions by rating."""
    with options.backend(env) as backend:
        output.emit(backend.leaderboard(), as_json, views.leaderboard)


@app.command()
def blend(
    submission_ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Two or more deployed submissions.")],
    env: Env = "local",
    as_json: Json = False,
) -> None:
    """Make a submission that answers each turn from a random member."""
    with options.backend(env) as backend:
        output.emit(backend.blend(submission_ids), as_json, views.record)


@app.command()
def export_preferences(
    submission_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Only this one's battles.")] = None,
    file: Annotated[Path | None, typer.Option("--output", "-o", help="Write here instead of to stdout.")] = None,
    env: Env = "local",
    as_json: Json = False,
) -> None:
    """Write prompt, chosen and rejected as JSON lines, for TRL's trainers."""
    with options.backend(env) as backend:
        lines = backend.preferences(submission_id)
        if file:
            count = output.write_file(file, lines)
            output.emit({"rows": count}, as_json, lambda _: output.line(f"Wrote {count} rows to {file}"))
        elif as_json:
            output.print_json([json.loads(line) for line in lines])
        else:
            sys.stdout.writelines(lines)
