"""What a child process gives up before it looks at any data."""

import ctypes
import fcntl
import os
import resource
import select
import signal
import struct
import sys
from contextlib import suppress
from pathlib import Path

# The kernel's name for each architecture, and its number for socket().
_ARCHITECTURES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198), "riscv64": (0xC00000F3, 198)}
_IO_URING_SETUP, _X32_CALLS = 425, 0x40000000
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _DENY = 0x7FFF0000, 0x00050000 | 1  # EPERM
_SET_NO_NEW_PRIVS, _SET_SECCOMP, _FILTER = 38, 22, 2


def end_with_parent() -> None:
    """Standard input is a pipe that the parent never writes to. When it closes, SIGIO ends us, however busy we are.

    PR_SET_PDEATHSIG would fire as soon as the thread that started us ends.
    """
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([0], [], [], 0)[0]:
        sys.exit()


def yield_to_others() -> None:
    os.nice(10)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # when memory runs out, the kernel should pick us and not the daemon
        Path("/proc/self/oom_score_adj").write_text("1000")


def limit_memory(more_bytes: int) -> None:
    in_use = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    ceiling = resource.getrlimit(resource.RLIMIT_DATA)[1]
    limit = in_use + more_bytes if ceiling == resource.RLIM_INFINITY else min(in_use + more_bytes, ceiling)
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def forbid_sockets() -> None:
    """A seccomp filter, which needs no privilege. It binds this thread and those it starts. Raises OSError."""
    machine = os.uname().machine
    if machine not in _ARCHITECTURES or sys.maxsize < 2**32:
        raise OSError(f"expected a 64-bit Python on one of {', '.join(_ARCHITECTURES)}; this is {machine}")
    architecture, socket_call = _ARCHITECTURES[machine]
    steps = [  # an operation, how many steps to skip if true and if false, and the operand
        (_LOAD, 0, 0, 4),
        (_IF_EQUAL, 0, 5, architecture),
        (_LOAD, 0, 0, 0),
        (_IF_AT_LEAST, 3, 0, _X32_CALLS),
        (_IF_EQUAL, 2, 0, socket_call),
        (_IF_EQUAL, 1, 0, _IO_URING_SETUP),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _DENY),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
    if prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or prctl(_SET_SECCOMP, _FILTER, ctypes.addressof(program), 0, 0):
        raise OSError(f"the kernel refused a seccomp filter: {os.strerror(ctypes.get_errno())}")
