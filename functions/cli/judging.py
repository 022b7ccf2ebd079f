"""Commands that compare submissions and promote the winners."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from functions.cli import options, output, views
from functions.cli.options import Env, Id, Json
from seatrial.errors import InvalidInput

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
            try:
                with file.open("w") as target:
                    count = sum(1 for line in lines if target.write(line))
            except OSError as error:
                raise InvalidInput(f"Cannot write {file}: {error.strerror}.") from None
            output.emit({"rows": count}, as_json, lambda _: output.line(f"Wrote {count} rows to {file}"))
        elif as_json:
            output.print_json([json.loads(line) for line in lines])
        else:
            sys.stdout.writelines(lines)


@app.command()
def promote(
    submission_id: Id,
    to: Annotated[str, typer.Option(metavar="ENV", help="The environment to promote into.")],
    alias: Annotated[str, typer.Option(metavar="NAME", help="The alias to move there.")] = "default",
    env: Env = "local",
    as_json: Json = False,
) -> None:
    """Check the target's gates, deploy the same files there, and then move the alias."""
    from functions.releases.promote import promote

    if to == env:
        raise InvalidInput(f"--to and --env are both {env}. Promotion goes from one environment to another.")
    with options.platform(env) as source, options.platform(to, primary=False) as target:
        output.note(f"Promoting {submission_id} from {env} to {to}")
        promotion = promote(source, target, submission_id, alias)
    if not as_json:
        views.promotion(promotion)
    if promotion.error:
        raise output.Failed(promotion.error, promotion)
    if as_json:
        output.print_json(promotion)


@app.command()
def rollback(alias: Annotated[str, typer.Argument(metavar="ALIAS")], env: Env = "local", as_json: Json = False) -> None:
    """Point an alias at what it pointed to before."""
    from functions.releases.aliases import roll_back

    with options.platform(env) as platform:
        moved = roll_back(platform, alias)
    output.emit(moved, as_json, lambda _: output.line(f"{alias} points to {moved.current}, not {moved.previous}"))


@app.command()
def aliases(env: Env = "local", as_json: Json = False) -> None:
    """List the aliases."""
    from functions.releases.aliases import list_aliases

    with options.platform(env) as platform:
        found = list_aliases(platform)
    rows = [(alias.name, alias.current, alias.previous) for alias in found]
    output.emit(found, as_json, lambda _: output.table(("ALIAS", "POINTS TO", "BEFORE"), rows))
