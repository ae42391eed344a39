"""All that a command prints, up to a limit, held outside memory until it is known to be wanted."""

import tempfile
import weakref
from contextlib import suppress

from treadle.shell.output import Printout

MAX_BYTES = 10_000_000
_IN_MEMORY_BYTES = 200_000


class WholeOutput:
    def __init__(self) -> None:
        self.size = 0
        """The bytes that the command printed, kept or not."""
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 - closed with this object
        weakref.finalize(self, self._file.close)

    def add(self, data: bytes) -> None:
        room = MAX_BYTES - self.size
        self.size += len(data)
        if room > 0:
            # A full disk must not stop the command. `text` then says how much is missing.
            with suppress(OSError):
                self._file.write(data[:room])

    def text(self) -> str:
        self._file.seek(0)
        data = self._file.read()
        printout = Printout(MAX_BYTES + 1)
        printout.add(data)
        if len(data) < self.size:
            return f"{printout.text()}\n[{self.size - len(data):,} more bytes were not kept]"
        return printout.text()
