"""The whole output of commands that printed more than the model was sent. It is kept in the session's folder."""

import os
from pathlib import Path

from treadle.sessions.session import Session

MAX_BYTES_IN_ALL = 100_000_000
"""For one session. Past this, the oldest outputs are deleted."""


def output_folder(session: Session) -> Path:
    return session.folder / "output"


def save_output(session: Session, text: str) -> Path:
    folder = output_folder(session)
    folder.mkdir(mode=0o700, exist_ok=True)
    file = folder / f"{os.urandom(3).hex()}.txt"
    file.touch(mode=0o600)
    # With a NUL in it, the reading tools would take the file for a binary one.
    file.write_text(text.replace("\0", "\ufffd") + "\n", encoding="utf-8", errors="replace")
    total = 0
    for kept in sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime_ns, reverse=True):
        total += kept.stat().st_size
        if total > MAX_BYTES_IN_ALL:
            kept.unlink()
    return file
