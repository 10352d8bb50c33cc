"""Importing what `MODULE:FUNCTION` names."""

import importlib
import sys
import traceback
from pathlib import Path

from webhook_sdk.conform import suggest
from webhook_sdk.functions import Strategy, Veto


class UsageError(Exception):
    """The command cannot run as it was given. It is shown without a traceback."""


def import_function(target: str) -> Strategy | Veto:
    """MODULE is a module that can be imported from the current folder, or a path to a file."""
    module_name, colon, attribute = target.rpartition(":")
    if not (colon and module_name and attribute):
        raise UsageError(f"expected MODULE:FUNCTION, such as strategy:decide, got {target!r}")
    folder = Path.cwd()
    if module_name.endswith(".py"):
        folder, module_name = Path(module_name).absolute().parent, Path(module_name).stem
    sys.path.insert(0, str(folder))
    try:
        module = importlib.import_module(module_name)
    except Exception as error:  # noqa: BLE001 - the author's code may raise anything
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = "" if frame.filename.startswith("<") else f" ({frame.filename}:{frame.lineno})"
        raise UsageError(
            f"importing {module_name} failed: {type(error).__name__}: {error}{place}"
        ) from None
    function = getattr(module, attribute, None)
    if isinstance(function, Strategy | Veto):
        return function
    if callable(function):
        raise UsageError(
            f'{target} is a plain function; put @strategy("Name") or @veto("Name") on it'
        )
    names = [name for name, value in vars(module).items() if isinstance(value, Strategy | Veto)]
    advice = suggest(attribute, names) if names else "it has none at all"
    raise UsageError(f"{module_name} has no strategy or veto {attribute}; {advice}")
