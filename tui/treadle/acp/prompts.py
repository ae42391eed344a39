"""Reading an editor's prompt: its words, files, unsaved text and pictures.

An editor sends a prompt as a list of blocks. A block that names a file of the workspace becomes an `@` mention, so that
the file reaches the model as it would in the app. Where the editor's text differs from the disk, that text is noted as
unsaved, and the model reads it in place of the file. Any other text, such as a selection, is quoted after the prompt.
"""

import asyncio
import binascii
import re
from base64 import b64decode
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import RequestError, schema

from treadle.acp.editor import EditorClient
from treadle.acp.wire import INVALID_PARAMS
from treadle.errors import Refusal
from treadle.events import Enclosures
from treadle.messages import Picture
from treadle.quoting import fenced
from treadle.workspace.folder import MAX_FILE_BYTES, Workspace
from treadle.workspace.text import decode

_LINES = re.compile(r"L?([0-9]{1,9})(?:[-:]L?([0-9]{1,9}))?")
_PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@dataclass(frozen=True)
class _Address:
    """What a block's URI points to."""

    path: Path | None = None
    """None if it is not a file on this machine."""
    lines: str = ""
    """The lines as a mention spells them: `:10-40`."""
    is_partial: bool = False
    """Whether it means only a part of the file."""


class PromptReader:
    """Reads one prompt."""

    def __init__(self, workspace: Workspace, editor: EditorClient) -> None:
        self._workspace = workspace
        self._editor = editor
        self._texts: list[str] = []
        self._pictures: list[Picture] = []
        self._unsaved: dict[str, str | None] = {}

    async def read(self, blocks: Sequence[object], unsaved_before: Collection[str]) -> tuple[str, Enclosures]:
        """The prompt's text, and what comes with it. The editor is asked again about the files in `unsaved_before`."""
        words = ""
        for block in blocks:
            part = await self._words_for(block)
            would_run_together = words[-1:].strip() and part[:1].strip()
            if would_run_together:
                words += " "
            words += part
        for name in set(unsaved_before).difference(self._unsaved):
            await self._ask_for(name)
        if not words.strip() and not self._pictures:
            raise RequestError(INVALID_PARAMS, "The prompt is empty. Type something, or attach a file.")
        return words.strip() or "(a picture)", Enclosures(tuple(self._texts), tuple(self._pictures), self._unsaved)

    async def _words_for(self, block: object) -> str:
        match block:
            case schema.TextContentBlock():
                return block.text
            case schema.ImageContentBlock():
                self._add_picture(block.uri or "", block.mime_type, _decoded(block.data))
                return ""
            case schema.ResourceContentBlock():
                return await self._linked(block.uri)
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as resource):
                return await self._embedded(resource.uri, resource.text)
            case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents() as blob):
                return await self._blob(blob)
        raise RequestError(INVALID_PARAMS, "treadle takes text, files and pictures, but no audio. Leave it out.")

    async def _blob(self, blob: schema.BlobResourceContents) -> str:
        data = _decoded(blob.blob)
        media_type = blob.mime_type or ""
        if media_type.startswith("image/"):
            self._add_picture(blob.uri, media_type, data)
            return ""
        with suppress(Refusal):
            return await self._embedded(blob.uri, decode(data, self._workspace.encoding)[0])
        raise RequestError(INVALID_PARAMS, f"{blob.uri} is neither text nor a picture. Leave it out.")

    async def _linked(self, uri: str) -> str:
        """The mention for a block that names a file and does not hold its text."""
        address = _address(uri)
        path = address.path
        if not path:
            return uri
        name = self._name(path)
        if name and await self._ask_for(name):
            return f"@{name}{address.lines}"
        if not await asyncio.to_thread(path.exists):
            raise RequestError(INVALID_PARAMS, f"{path} does not exist. Save it, or leave it out.")
        mention = f"@{name or path}"
        if path.is_dir():
            mention += "/"
        return mention + address.lines

    async def _embedded(self, uri: str, text: str) -> str:
        """The words that stand for a block that holds text: a mention if one will do, or else a quotation's label."""
        address = _address(uri)
        text = _plain(text)
        name = self._name(address.path)
        mention = await self._mention(name, address, text)
        if mention:
            return mention
        label = f"{name or address.path or uri}{address.lines}"
        self._texts.append(f"From {label}:\n{fenced(text)}")
        return label

    async def _mention(self, name: str, address: _Address, text: str) -> str:
        """The mention that gives the model `text`. Empty if there is none."""
        if not name:
            return ""
        saved = await self._saved(name)
        if saved is None:
            return ""
        current = await self._ask_for(name)
        # The editor may have sent a selection under the file's own address, which must not pass for the file.
        is_selection = current and text != current and text in current
        if not address.is_partial and not is_selection:
            self._unsaved.pop(name, None)
            if text != saved:
                self._unsaved[name] = text
            return f"@{name}"
        if text not in (current or saved):
            # The file has unsaved changes, of which only this part is known.
            self._unsaved.setdefault(name, None)
        elif address.lines:
            return f"@{name}{address.lines}"
        return ""

    async def _ask_for(self, name: str) -> str | None:
        """Ask the editor for its text of a text file on disk, and note the text if it is unsaved."""
        saved = await self._saved(name)
        if saved is None:
            return None
        text = await self._editor.buffer(self._workspace.root / name)
        if text is None:
            return None
        text = _plain(text)
        if text != saved:
            self._unsaved[name] = text
        return text

    async def _saved(self, name: str) -> str | None:
        with suppress(Refusal):
            data = await asyncio.to_thread(self._workspace.read, name)
            if data is not None:
                return _plain(self._workspace.decode(name, data))
        return None

    def _name(self, path: Path | None) -> str:
        """The workspace's name for `path`. Empty if it lies outside."""
        if not path:
            return ""
        with suppress(Refusal):
            return self._workspace.name(str(path))
        return ""

    def _add_picture(self, uri: str, media_type: str, data: bytes) -> None:
        if media_type not in _PICTURE_TYPES:
            raise RequestError(INVALID_PARAMS, f"treadle cannot send {media_type}. Use PNG, JPEG, GIF or WebP.")
        path = _address(uri).path
        self._pictures.append(Picture(path.name if path else "the picture", media_type, data))


def _address(uri: str) -> _Address:
    try:
        parts = urlsplit(uri)
    except ValueError:
        return _Address()
    is_local_file = parts.scheme in ("file", "") and parts.netloc in ("", "localhost") and parts.path.startswith("/")
    if not is_local_file:
        return _Address()
    path = Path(unquote(parts.path, errors="surrogateescape"))
    lines = ""
    span = _LINES.fullmatch(parts.fragment)
    if span:
        first, last = span.groups()
        lines = f":{first}-{last or first}"
    return _Address(path, lines, is_partial=bool(parts.fragment or parts.query))


def _plain(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def _decoded(text: str) -> bytes:
    try:
        data = b64decode("".join(text.split()), validate=True)
    except (binascii.Error, ValueError):
        raise RequestError(INVALID_PARAMS, "An attachment's data is not base64. Attach it again.") from None
    if len(data) > MAX_FILE_BYTES:
        raise RequestError(INVALID_PARAMS, f"An attachment is over {MAX_FILE_BYTES >> 20} MB. Send a smaller one.")
    return data
