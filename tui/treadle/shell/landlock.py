"""Keeping a confined command from the Unix sockets that were opened outside it, with the kernel's Landlock.

A process under Landlock cannot mount, so the rule has to be set after bubblewrap has done its work. This file is
therefore also a program. It runs inside the sandbox, with nothing but Python's own library, restricts itself, and
then becomes the command:

    python -c SOURCE VERSION NAMES COMMAND...

The sockets in the private /tmp stay open, since they belong to the sandbox's own jobs. NAMES, joined by slashes, are
the entries of /tmp that are left out of that, because the user's folders are mounted below them.
"""

import ctypes
import os
import sys

CLOSES_ABSTRACT_SOCKETS = 6
"""The version of Landlock, from Linux 6.12, that covers the sockets that have no file."""
CLOSES_SOCKET_FILES = 9
"""The version of Landlock, from Linux 7.1, that covers the others too."""

# These numbers are the same on every processor.
_CREATE_RULESET = 444
_ADD_RULE = 445
_RESTRICT_SELF = 446

_ASK_FOR_VERSION = 1
_RULE_FOR_A_PATH = 1
_MOVE_BETWEEN_FOLDERS = 1 << 13
_REACH_SOCKET_FILE = 1 << 16
_ABSTRACT_SOCKETS = 1

_SIGNALS_THAT_PYTHON_IGNORES = (13, 25)
"""SIGPIPE and SIGXFSZ. Importing the `signal` module would delay every command."""


def kernel_version() -> int:
    """The version of Landlock that this kernel has, or 0."""
    try:
        return _call(_CREATE_RULESET, None, 0, _ASK_FOR_VERSION)
    except OSError:
        return 0


def _restrict(version: int, mounted_in_tmp: list[str]) -> None:
    rights = 0
    if version >= CLOSES_SOCKET_FILES:
        rights = _REACH_SOCKET_FILE | _MOVE_BETWEEN_FOLDERS
    attributes = (ctypes.c_uint64 * 3)(rights, 0, _ABSTRACT_SOCKETS)
    ruleset = _call(_CREATE_RULESET, attributes, ctypes.sizeof(attributes), 0)
    if rights:
        # Any rule about files would otherwise forbid moving one to another folder.
        _allow(ruleset, "/", _MOVE_BETWEEN_FOLDERS)
        for name in set(os.listdir("/tmp")).difference(mounted_in_tmp):  # noqa: PTH208 - pathlib is slow to import
            _allow(ruleset, f"/tmp/{name}", _REACH_SOCKET_FILE)
    _call(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except FileNotFoundError:
        return
    rule = rights.to_bytes(8, sys.byteorder) + descriptor.to_bytes(4, sys.byteorder)
    _call(_ADD_RULE, ruleset, _RULE_FOR_A_PATH, rule, 0)
    os.close(descriptor)


def _call(*arguments: object) -> int:
    """Make a system call, whose number is the first argument."""
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = ctypes.CDLL(None, use_errno=True).syscall(*words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"Landlock: {os.strerror(number)}")
    return result


def _become(command: list[str]) -> None:
    """Run `command` in place of this process, without what Python changes at its start."""
    for number in _SIGNALS_THAT_PYTHON_IGNORES:
        ctypes.CDLL(None).signal(number, None)
    environment = {}
    with open("/proc/self/environ", "rb") as file:  # noqa: PTH123 - pathlib is slow to import
        for entry in file.read().split(b"\0"):
            name, _, value = entry.partition(b"=")
            if name:
                environment[name] = value
    os.execve(command[0], command, environment)


if __name__ == "__main__":
    _restrict(int(sys.argv[1]), sys.argv[2].split("/"))
    _become(sys.argv[3:])
