"""The system calls that a confined command may not make, as a seccomp program for bubblewrap to load.

Namespaces leave three ways to the user's things open: Unix and virtual-machine sockets, the kernel's keyring, and
io_uring, which can make a socket without the system call. Unix sockets are allowed only where the caller has put
the host's out of reach by other means.

The program is classic BPF. It loads one field of the call at a time, compares it, and returns a verdict.
"""

import errno
import socket
import struct
from typing import NamedTuple


class _Processor(NamedTuple):
    audit_code: int
    socket: int
    socketpair: int
    keyring: tuple[int, int, int]


PROCESSORS = {
    "x86_64": _Processor(0xC000003E, 41, 53, (248, 249, 250)),
    "aarch64": _Processor(0xC00000B7, 198, 199, (217, 218, 219)),
}
_IO_URING_SETUP = 425
_X32_CALLS = 0x40000000
_NETLINK = 16
_SOCKET_TYPE_BITS = 0xF

# BPF's operations.
_LOAD = 0x20
_AND = 0x54
_IF_EQUAL = 0x15
_IF_AT_LEAST = 0x35
_RETURN = 0x06

# Where each field of a call is, in the kernel's `struct seccomp_data`.
_CALL = 0
_ARCHITECTURE = 4
_FIRST_ARGUMENT = 16
_SECOND_ARGUMENT = 24

# The verdicts.
_ALLOW = 0x7FFF0000
_FAIL_WITH = 0x00050000

_Instruction = tuple[int, int, int, int]
"""The operation, how many instructions to skip if it is true, how many if it is false, and its operand."""


def seccomp_program(machine: str, unix_sockets: bool) -> bytes:
    processor = PROCESSORS[machine]
    absent = _FAIL_WITH | errno.ENOSYS
    families = [socket.AF_INET, socket.AF_INET6, _NETLINK]
    # A pair of datagram sockets could still send to any path. A pair of stream sockets reaches only itself.
    kinds_of_pair = [socket.SOCK_STREAM, socket.SOCK_SEQPACKET]
    if unix_sockets:
        families.append(socket.AF_UNIX)
        kinds_of_pair.append(socket.SOCK_DGRAM)
    pairs = [(_AND, 0, 0, _SOCKET_TYPE_BITS), *_only(*kinds_of_pair)]
    program = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 1, 0, processor.audit_code),
        (_RETURN, 0, 0, absent),
        (_LOAD, 0, 0, _CALL),
        (_IF_AT_LEAST, 0, 1, _X32_CALLS),
        (_RETURN, 0, 0, absent),
        *_when(processor.socket, [(_LOAD, 0, 0, _FIRST_ARGUMENT), *_only(*families)]),
        *_when(processor.socketpair, [(_LOAD, 0, 0, _SECOND_ARGUMENT), *pairs]),
    ]
    for call in (*processor.keyring, _IO_URING_SETUP):
        program += _when(call, [(_RETURN, 0, 0, absent)])
    program.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("=HBBI", *instruction) for instruction in program)


def _when(value: int, body: list[_Instruction]) -> list[_Instruction]:
    """Instructions that run `body` if the loaded field equals `value`, and skip it otherwise."""
    return [(_IF_EQUAL, 0, len(body), value), *body]


def _only(*values: int) -> list[_Instruction]:
    """Instructions that allow the call if the loaded field is one of `values`, and refuse it otherwise."""
    instructions = []
    for value in values:
        instructions += _when(value, [(_RETURN, 0, 0, _ALLOW)])
    instructions.append((_RETURN, 0, 0, _FAIL_WITH | errno.EPERM))
    return instructions
