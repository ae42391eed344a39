"""A note that a folder's last `treadle run` did not succeed.

A run that fails early saves no session. Without the note, `treadle run … || treadle undo` would take back the work of
the run before it.
"""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from treadle.disk import private_folder, write_atomically


class RunNote:
    """It is written as a run starts and removed when the run succeeds, so a run that is killed leaves it too."""

    def __init__(self, sessions: Path, workspace: Path) -> None:
        self._file = sessions.with_name("runs") / hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16]

    def write(self) -> None:
        # Where nothing can be saved, the run itself will say so.
        with suppress(OSError):
            private_folder(self._file.parent.parent)
            private_folder(self._file.parent)
            write_atomically(self._file, str(time.time_ns()).encode(), synced=False)

    def remove(self) -> None:
        with suppress(OSError):
            self._file.unlink()

    def started(self) -> int:
        """When the failed run started, in nanoseconds. It is 0 if the last run succeeded."""
        try:
            return int(self._file.read_bytes())
        except (OSError, ValueError):
            return 0
