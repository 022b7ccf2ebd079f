"""Runs one function's body as its container would, and fails if any of our code came from outside the image."""

import importlib
import json
import pickle
import sys
from pathlib import Path

from modal._runtime.execution_context import _set_current_context_ids

module, function, call, arguments, result_file = sys.argv[1:]
positional, named = json.loads(arguments)
_set_current_context_ids(["in-test"], [call], ["token"])
result = getattr(importlib.import_module(module), function).local(*positional, **named)

for name, loaded in list(sys.modules.items()):
    if name.partition(".")[0] in ("seatrial", "functions", "gpu", "infra"):
        assert Path(loaded.__file__).is_relative_to(Path.cwd()), f"{name} is not in the image"
assert not (module == "functions.app" and "torch" in sys.modules), "a light function imported torch"
Path(result_file).write_bytes(pickle.dumps(result))
