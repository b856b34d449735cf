"""A seccomp filter for what namespaces and resource limits leave open."""

import errno
import struct

#: For each machine: its column below, and its AUDIT_ARCH.
MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}

_REFUSED = {
    # The limit on processes does not bind root, and each new process would get the memory limit again.
    "clone": (56, 220),
    "clone3": (435, 435),
    "fork": (57, None),
    "vfork": (58, None),
    # These hold memory that the limit does not count.
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "mq_open": (240, 180),
    "msgget": (68, 186),
    "semget": (64, 190),
    "shmget": (29, 194),
    "socketpair": (53, 199),
    # These reach out, or into parts of the kernel that no app needs.
    "socket": (41, 198),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "bpf": (321, 280),
    "io_uring_setup": (425, 425),
    "perf_event_open": (298, 241),
    "process_vm_writev": (311, 271),
    "ptrace": (101, 117),
    "setns": (308, 268),
    "syslog": (103, 116),
    "unshare": (272, 97),
    "userfaultfd": (323, 282),
}
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER_FIELD, _ARCH_FIELD = 0, 4
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.EPERM
_FIRST_X32_CALL = 0x40000000


def seccomp_filter(machine: str) -> bytes:
    """Classic BPF. An instruction is an operation, how many to skip if true and if false, and an operand."""
    column, arch = MACHINES[machine]
    refuse = (_RETURN, 0, 0, _REFUSE)
    program = [(_LOAD, 0, 0, _ARCH_FIELD), (_IF_EQUAL, 1, 0, arch), refuse]
    program += [(_LOAD, 0, 0, _NUMBER_FIELD), (_IF_AT_LEAST, 0, 1, _FIRST_X32_CALL), refuse]
    for numbers in _REFUSED.values():
        if (number := numbers[column]) is not None:
            program += [(_IF_EQUAL, 0, 1, number), refuse]
    program.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("=HBBI", *instruction) for instruction in program)
