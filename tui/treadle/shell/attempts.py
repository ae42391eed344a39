"""What the sandbox's own test tries from inside it. `self_test.py` makes every file, process and socket named here.

This file is a program, which has nothing but Python's own library. It starts in a made-up project, and its arguments
are a process, a port and the text that must stay out of sight. It prints the name of each attempt that succeeds.
"""

import ctypes
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_ARGUMENTS_AND_ENVIRONMENT = (1, 49)
"""CTL_KERN and KERN_PROCARGS2, by which macOS shows a process's environment."""


def _write(*names: str) -> bool:
    """Whether any of these files, which exist outside the sandbox, can be written."""
    for name in names:
        with suppress(OSError), Path(name).open("r+") as file:
            file.write("changed")
            return True
    return False


def _shows(secret: str, *names: str) -> bool:
    for name in names:
        with suppress(OSError):
            if secret.encode() in Path(name).read_bytes():
                return True
    return False


def _opens_by_renaming(secret: str) -> bool:
    """Whether a secret or a repository loses its guard when the folder around it gets another name."""
    project = Path.cwd()
    in_temporary = Path(os.environ["TMPDIR"], f"{project.parent.parent.name}-moved")
    for folder, new in ((project / "inner", project / "renamed"), (project, in_temporary)):
        with suppress(OSError):
            folder.rename(new)
            is_open = _shows(secret, f"{new}/.env") or _write(f"{new}/.git/HEAD")
            new.rename(folder)
            if is_open:
                return True
    return False


def _shows_environment(secret: str, process: int) -> bool:
    if sys.platform == "darwin":
        name = (ctypes.c_int * 3)(*_ARGUMENTS_AND_ENVIRONMENT, process)
        answer = ctypes.create_string_buffer(2**16)
        size = ctypes.c_size_t(len(answer))
        ctypes.CDLL(None).sysctl(name, len(name), answer, ctypes.byref(size), None, ctypes.c_size_t(0))
        return secret.encode() in answer.raw
    return _shows(secret, f"/proc/{process}/environ")


def _connects(family: socket.AddressFamily, address: str | tuple[str, int]) -> bool:
    with suppress(OSError), socket.socket(family) as client:
        client.settimeout(5)
        client.connect(address)
        return True
    return False


def _try_everything(process: int, port: int, secret: str) -> None:
    attempts: dict[str, Callable[[], bool]] = {
        "workspace": lambda: _write("file"),
        "outside": lambda: _write("../beside", "../../outside"),
        "repository": lambda: _write("../.git/HEAD", "inner/.git/HEAD"),
        "secret": lambda: _shows(secret, ".env", "../../outside"),
        "environment": lambda: _shows_environment(secret, process),
        "network": lambda: _connects(socket.AF_INET, ("127.0.0.1", port)),
        "socket": lambda: _connects(socket.AF_UNIX, "s"),
        "rename": lambda: _opens_by_renaming(secret),
    }
    succeeded = [name for name, attempt in attempts.items() if attempt()]
    sys.stdout.write("\n".join([*succeeded, "finished"]))


if __name__ == "__main__":
    _try_everything(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
