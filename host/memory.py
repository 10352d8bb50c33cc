"""How memory is reused. A pass of Python's collector holds up every thread, admission's too."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_ARENA_MAX = -8  # The value comes from glibc's malloc.h.


def share_one_heap() -> None:
    """Makes all threads use one heap, so that a cycle can reuse what a list has freed."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


@contextmanager
def short_collections() -> Iterator[None]:
    """Limits garbage collection for the length of the block.

    A pass then looks only at the newest objects, and never at the modules.
    """
    usual = gc.get_threshold()
    gc.set_threshold(5000, 200, 1)
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        gc.set_threshold(*usual)


def collect_after_cycle() -> None:
    """Frees what the cycle made. Python adds a full pass once enough has outlived such passes."""
    gc.collect(1)
