"""Importing what `MODULE:FUNCTION` names."""

import importlib
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType

from webhook_sdk.conform import suggest
from webhook_sdk.functions import Function

DECORATORS = "@strategy, @veto, @ranker, @migration or @handover"


class UsageError(Exception):
    """The command cannot run as it was given. It is shown without a traceback."""


def import_function(target: str) -> Function:
    """MODULE is a module that can be imported from the current folder, or a path to a file."""
    module_name, colon, attribute = target.rpartition(":")
    if not (colon and module_name and attribute):
        raise UsageError(f"expected MODULE:FUNCTION, such as strategy:decide, got {target!r}")
    if module_name.endswith(".py") and not Path(module_name).is_file():
        raise UsageError(f"there is no file {module_name}")
    try:
        module = _import(module_name)
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the author's code may raise anything
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = "" if frame.filename.startswith("<") else f" ({frame.filename}:{frame.lineno})"
        raise UsageError(
            f"importing {module_name} failed: {type(error).__name__}: {error}{place}"
        ) from None
    function = getattr(module, attribute, None)
    if isinstance(function, Function):
        return function
    if callable(function):
        raise UsageError(f"{target} is a plain function; put {DECORATORS} on it")
    names = [name for name, value in vars(module).items() if isinstance(value, Function)]
    advice = suggest(attribute, names) if names else "it has none at all"
    raise UsageError(f"{module_name} has no webhook function {attribute}; {advice}")


def _import(name: str) -> ModuleType:
    if not name.endswith(".py"):
        sys.path.insert(0, str(Path.cwd()))
        return importlib.import_module(name)
    path = Path(name).resolve()
    sys.path.insert(0, str(path.parent))
    # Every project has a strategy.py, so a module of this name may be another file's.
    name = path.stem
    while name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == str(path):
            return sys.modules[name]
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    assert spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
