"""Writes that a crash or a full disk cannot leave half done."""

import errno
import fcntl
import os
from contextlib import suppress
from pathlib import Path

PRIVATE_FILE = 0o600
PRIVATE_FOLDER = 0o700
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def flush(file: int) -> None:
    """Have the file's bytes on the drive itself. On macOS, `fsync` leaves them in the drive's cache."""
    full_sync = getattr(fcntl, "F_FULLFSYNC", None)
    if full_sync is not None:
        # Network file systems refuse it.
        with suppress(OSError):
            fcntl.fcntl(file, full_sync)
            return
    os.fsync(file)


def _staging_path(path: Path) -> Path:
    """Where this process prepares `path`. The name is cut so that it fits wherever the real one does."""
    return path.with_name(f".{path.name[:40]}.{os.getpid()}.treadle-tmp")


def write_atomically(
    path: Path, data: bytes, mode: int | None = PRIVATE_FILE, *, like: os.stat_result | None = None, synced: bool = True
) -> None:
    """Replace `path` whole or not at all. A `mode` of None follows the umask; `like` lends its owner.

    Unless `synced`, the write is quicker and survives a killed process, but perhaps not a power cut.
    """
    staged = _staging_path(path)
    try:
        staged.unlink(missing_ok=True)
        first_mode = 0o666 if mode is None else PRIVATE_FILE
        with open(staged, "xb", opener=lambda name, flags: os.open(name, flags, first_mode)) as file:
            file.write(data)
            file.flush()
            if synced:
                flush(file.fileno())
        if like is not None:
            _give_owner(staged, like)
        if mode is not None:
            staged.chmod(mode)
        staged.replace(path)
    except BaseException:
        staged.unlink(missing_ok=True)
        raise


def _give_owner(path: Path, like: os.stat_result) -> None:
    made = path.stat()
    if (made.st_uid, made.st_gid) == (like.st_uid, like.st_gid):
        return
    # Only root may change the owner, but a member of the group may still keep the group.
    for owner in (like.st_uid, -1):
        with suppress(PermissionError):
            os.chown(path, owner, like.st_gid)
            return


def write_fully(file: int, data: bytes, offset: int) -> None:
    """One system call may write only a part, as when the disk is nearly full. The next one then raises the cause."""
    done = 0
    while done < len(data):
        done += os.pwrite(file, memoryview(data)[done:], offset + done)


def remove_staged(path: Path) -> None:
    """Clear what a killed process left while it was preparing `path`."""
    for leftover in path.parent.glob(".*.treadle-tmp"):
        if leftover.name.startswith(f".{path.name[:40]}."):
            leftover.unlink(missing_ok=True)


def private_folder(path: Path) -> Path:
    """The folders above it that are missing are made private too."""
    if not path.parent.exists():
        private_folder(path.parent)
    path.mkdir(mode=PRIVATE_FOLDER, exist_ok=True)
    return path
