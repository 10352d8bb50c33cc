"""Calls a built-in strategy or a plugin, in a thread that can be left behind but not stopped."""

from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import msgspec

from host.calls.replies import decode_reply
from host.cycle.ports import Reply
from host.errors import StrategyError
from host.strategies import BUILT_IN, DRAINING
from host.threads import Stop, in_daemon_thread
from webhook_sdk.responses import UnsupportedError
from webhook_sdk.wire import Request

# The calls that were given up on and still run, with their functions. This belongs to the process,
# as the threads do: they outlive a policy, and a call of the library.
_abandoned: dict[Future[Any], object] = {}


def run_function(
    name: str, function: Callable[[Any], Any], request: Request, kind: type[Reply], stop: Stop
) -> Reply:
    """Calls the function and checks its reply.

    Raises StrategyError, TimeoutError or StoppedError.
    """
    if function in _abandoned.copy().values():
        raise StrategyError("not called, because an earlier call timed out and is still running")
    call = in_daemon_thread(lambda: _answer(name, function, request, kind))
    try:
        return stop.wait_for(call, request.timeout_seconds)
    finally:
        if not call.done():
            _abandoned[call] = function
            call.add_done_callback(_abandoned.pop)


def _answer(
    name: str, function: Callable[[Any], Any], request: Request, kind: type[Reply]
) -> Reply:
    try:
        reply: Reply = function(request)
        if function is BUILT_IN.get(name) or function in DRAINING:
            return reply
        # Python does not enforce the types of a plugin's decisions, so the decoder does.
        return decode_reply(msgspec.json.encode(reply), kind, request.uid)
    except StrategyError:
        raise
    except UnsupportedError as error:
        raise StrategyError(str(error)) from None
    except BaseException as error:  # noqa: BLE001 - it must not stop the others
        raise StrategyError(f"it raised {type(error).__name__}: {error}{_place(error)}") from None


def _place(error: BaseException) -> str:
    frame = error.__traceback__
    while frame and frame.tb_next:
        frame = frame.tb_next
    return f" ({Path(frame.tb_frame.f_code.co_filename).name}:{frame.tb_lineno})" if frame else ""
