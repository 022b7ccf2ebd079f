"""Runs a submission's program through Pulumi's Automation API, as the child process of `infra.engine.operation`."""

import re
from typing import Any, cast

from pulumi import automation

from infra.components.submission import Submission
from infra.engine.operation import Failure, Operation
from infra.engine.pulumi_cli import VERSION
from infra.redaction import redact
from seatrial.errors import SeatrialError
from seatrial.work.children import Reporter, serve_parent

_CHANGE = re.compile(r"\s*[-+~]+\s+\S*:(\w+) (\S+) (created|updated|replaced|deleted)\b")
_TRANSIENT = re.compile(r"unreachable|connection re(fused|set)|i/o timeout|does not answer|when it has recovered")


class _Stack(automation.Stack):
    """Leaves out the four CLI calls that select the stack and fetch its outputs and history: we use none of them."""

    def __init__(self, name: str, workspace: automation.LocalWorkspace) -> None:
        self.name, self.workspace = name, workspace

    def outputs(self) -> automation.OutputMap:
        return {}

    def info(self, show_secrets: bool = True) -> automation.UpdateSummary:
        return cast(automation.UpdateSummary, "not fetched")


def _perform(operation: Operation, reporter: Reporter) -> None:
    def report(line: str) -> None:
        if (change := _CHANGE.match(line)) and change[1] not in ("Stack", "Submission", "kubernetes"):
            reporter.log(f"Pulumi {change[3]} {change[1]} {change[2]}")

    def program() -> None:
        if operation.spec:
            Submission(operation.spec, operation.secret_key)

    workspace = automation.LocalWorkspace(str(operation.folder), secrets_provider=operation.secrets_provider)
    stack = _Stack(operation.stack, workspace)
    for step in operation.steps:
        if step == "create":
            try:
                workspace.create_stack(stack.name)
            except automation.StackAlreadyExistsError:
                continue
        elif step == "clear_pending":
            # What these operations made is found again by its name.
            exported = stack.export_stack()
            cast(dict[str, Any], exported.deployment).pop("pending_operations", None)
            stack.import_stack(exported)
        elif step == "up":
            stack.up(program=program, refresh=operation.refresh, on_output=report, color="never", show_secrets=False)
        else:
            stack.destroy(program=program, on_output=report, color="never", show_secrets=False)


def explain(output: str) -> Failure:
    """The engine's first complaint, without the traceback that the provider's library adds to it."""
    if "currently locked" in output:
        return Failure(message="another Pulumi command holds the stack's lock", locked=True)
    complaints = re.findall(r"(?m)^\s*(?:stderr: )?error: (.*(?:\n\s+\* .*)*)", output)
    cause = " ".join((complaints[0] if complaints else output[-300:]).split())
    cause = re.sub(r".*Unexpected <class '\w+'>: ", "", cause).rstrip(":.")
    return Failure(message=redact(cause)[:600], transient=bool(_TRANSIENT.search(cause)))


def _work(request: Any, reporter: Reporter) -> dict[str, Any] | None:
    try:
        _perform(Operation.model_validate(request), reporter)
    except automation.InvalidVersionError:
        raise SeatrialError(f"The Pulumi CLI on PATH is too old. Install version {VERSION} or newer.") from None
    except automation.CommandError as error:
        return explain(str(error)).model_dump()
    return None


if __name__ == "__main__":
    serve_parent(_work)
