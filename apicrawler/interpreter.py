"""Python's own settings, for a whole process that crawls."""

import ctypes
import gc
import sys

_REUSED_BLOCK = 4 * 2**20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_interpreter() -> None:
    # Pages make many short-lived objects, and the collector would keep rescanning the imported modules.
    gc.freeze()
    gc.set_threshold(50_000)
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # only glibc has it
        # Smaller blocks are kept, since faulting them in again is slow. Larger ones would leave holes in the heap.
        mallopt(_M_MMAP_THRESHOLD, _REUSED_BLOCK)
        mallopt(_M_TRIM_THRESHOLD, 2 * _REUSED_BLOCK)
        # Else threads get heaps of their own, each of which keeps its peak.
        mallopt(_M_ARENA_MAX, 1)
    # A thread back from I/O or compression waits this long for the interpreter; the default is 5 ms.
    sys.setswitchinterval(0.002)
