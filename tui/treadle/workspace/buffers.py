"""The workspace as an editor shows it, with text that is not saved yet."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from treadle.errors import Refusal
from treadle.workspace.folder import Workspace
from treadle.workspace.text import decode, line_end, with_line_end


class _Buffer(NamedTuple):
    saved: bytes
    """What the disk had when the editor handed over its text."""
    unsaved: bytes
    """What the editor has. It equals `saved` if the editor's text is not known."""


class Buffers(Workspace):
    """A workspace in which a file reads as the editor's unsaved text, until the file changes on disk."""

    def __init__(self, disk: Workspace) -> None:
        super().__init__(disk.root, disk.encoding)
        self.disk = disk
        self.added = disk.added
        self._held: dict[str, _Buffer] = {}

    def hold(self, texts: Mapping[str, str | None]) -> None:
        """Take the editor's unsaved texts, by path, in place of the last ones. None is a text not known in full."""
        held = {}
        for path, text in texts.items():
            with suppress(Refusal):
                saved = self.disk.read(path)
                if saved is not None:
                    held[self.name(path)] = _Buffer(saved, self._encode_like(text, saved))
        self._held = held

    @property
    def names(self) -> list[str]:
        return list(self._held)

    def read(self, path: str) -> bytes | None:
        data = self.disk.read(path)
        if not self._held:
            return data
        buffer = self._held.get(self.name(path))
        if buffer and data == buffer.saved:
            return buffer.unsaved
        return data

    def beneath(self, name: str) -> bytes | None:
        """What the disk holds of a file that has unsaved text; None for any other file."""
        buffer = self._held.get(name)
        if buffer and self.disk.read(name) == buffer.saved:
            return buffer.saved
        return None

    def _encode_like(self, text: str | None, saved: bytes) -> bytes:
        """`text` with the encoding, BOM and line ends of `saved`. Editors hand over text without them."""
        with suppress(Refusal):
            old, codec = decode(saved, self.encoding)
            if text is not None:
                return codec.encode(with_line_end(text.removeprefix("\ufeff"), line_end(old)))
        return saved
