"""Keeping the user's own version of a proposal that can no longer be applied."""

import time
from pathlib import Path, PurePosixPath

from treadle.disk import private_folder, write_atomically


def set_aside(folder: Path, path: str, data: bytes) -> str:
    """Save `data` under `unapplied/` in `folder`, and give the sentence that says where it is."""
    try:
        file = _unused_file(folder / "unapplied", PurePosixPath(path).name[-200:])
        private_folder(file.parent)
        write_atomically(file, data)
    except OSError as error:
        return f"Your edit of {path} was not applied, and could not be saved: {error.strerror}."
    return f"Your edit of {path} was not applied. It is saved as {file}"


def _unused_file(folder: Path, name: str) -> Path:
    now = time.strftime("%Y%m%d-%H%M%S")
    file = folder / f"{now}-{name}"
    number = 0
    while file.exists():
        number += 1
        file = folder / f"{now}.{number}-{name}"
    return file
