"""The files, folders and pictures that go to the model with a prompt."""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from treadle.errors import Refusal
from treadle.events import Notice
from treadle.messages import Picture
from treadle.quoting import fenced
from treadle.tools.door import Closed, Door
from treadle.tools.read import Area, read
from treadle.workspace.mentions import Mention
from treadle.workspace.text import split_lines

MOST_ATTACHMENTS = 20
PICTURE_TOKENS = 800
"""Servers scale a picture to some hundreds of tokens, whatever its bytes."""

_BYTES_PER_TOKEN = 3
_PICTURE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_PICTURE_START = re.compile(
    rb"(?P<png>\x89PNG\r\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8)|(?P<webp>RIFF.{4}WEBP)", re.DOTALL
)


@dataclass(frozen=True, slots=True)
class Attachment:
    path: str
    kind: Literal["file", "folder", "picture"]
    range: tuple[int, int] | None = None
    tokens: int = 0
    """An estimate."""
    asks: bool = False
    """The user is asked before it is sent."""

    @property
    def label(self) -> str:
        return self.path + "/" * (self.kind == "folder") + (":{}-{}".format(*self.range) if self.range else "")


def chosen(door: Door, named: Sequence[Mention], typed: Sequence[Mention], budget: int) -> list[Attachment]:
    """What `named` comes to. `typed` are the mentions in the user's own words, where `@` is leave to send a secret."""
    trial = door.for_preview()
    trial.permit_names(consented(typed))
    found: dict[tuple[str, object], Attachment] = {}
    for mention in named:
        path, lines = mention.path, mention.lines
        picture = not mention.folder and path.lower().endswith(_PICTURE_ENDINGS)
        if (path, lines) in found or (picture and mention.manner == "named"):
            continue
        # A file named in passing adds nothing to the lines of it that were picked.
        if mention.manner == "named" and any(other.lines and other.path == path for other in named):
            continue
        size, asks = 0, False
        try:
            size = _size(trial, mention, budget) if len(found) < MOST_ATTACHMENTS else 0
        except Closed:
            if mention.manner == "named":
                continue
            size, asks = 0 if mention.folder else (door.workspace.root / path).stat().st_size, True
        except Refusal:
            pass
        tokens = PICTURE_TOKENS if picture else -(-min(size, budget) // _BYTES_PER_TOKEN)
        kind: Literal["file", "folder", "picture"] = "folder" if mention.folder else "picture" if picture else "file"
        found[path, lines] = Attachment(path, kind, lines, tokens, asks)
    return list(found.values())


def consented(typed: Sequence[Mention]) -> set[str]:
    """A link with a harmless name is not the user's word for the secret behind it."""
    marked = (mention for mention in typed if mention.manner == "marked" and not Path(mention.path).is_absolute())
    return {mention.path for mention in marked if Path(mention.written).name == Path(mention.path).name}


def attach(
    door: Door, wanted: Sequence[Attachment], budget: int, refused: Collection[str]
) -> tuple[list[str], tuple[Picture, ...], list[Notice]]:
    notices = []
    if len(wanted) > MOST_ATTACHMENTS:
        notices.append(Notice(f"Only the first {MOST_ATTACHMENTS} of {len(wanted)} files were attached.", "warning"))
    wanted = [each for each in wanted[:MOST_ATTACHMENTS] if each.path not in refused]
    # Every question comes before the first file counts as seen.
    for each in (each for each in wanted if each.asks):
        _ = Area.at(door, each.path) if each.kind == "folder" else door.read(each.path)
    texts: dict[Attachment, str] = {}
    pictures = []
    sharing = sum(each.kind != "picture" for each in wanted)
    # Smallest first, so that what they leave of their share goes to the long ones.
    for each in sorted(wanted, key=lambda each: each.tokens):
        try:
            if each.kind == "picture":
                pictures.append(_picture(door, each.path))
                continue
            share, sharing = max(budget, 0) // sharing, sharing - 1
            texts[each] = (
                _folder(door, each.path, share) if each.kind == "folder" else _file(door, each.path, share, each.range)
            )
            budget -= len(texts[each])
        except Refusal as refusal:
            texts[each] = str(refusal)
            notices.append(Notice(f"Not attached. {refusal}", "warning"))
    return [texts[each] for each in wanted if each in texts], tuple(pictures), notices


def _size(door: Door, mention: Mention, budget: int) -> int:
    if mention.folder:
        return len(_folder(door, mention.path, budget))
    data = door.read(mention.path) or b""
    if not mention.lines:
        return len(data)
    first, last = mention.lines
    return sum(map(len, split_lines(door.workspace.decode(mention.path, data))[first - 1 : last]))


def _file(door: Door, path: str, budget: int, lines: tuple[int, int] | None = None) -> str:
    start, end = lines or (None, None)
    return f"{path}:\n{fenced(read(door.workspace, path, budget, start, end, door).text)}"


def _folder(door: Door, path: str, budget: int) -> str:
    """Its list of files, and their text too if all of it fits."""
    area = Area.at(door, path)
    parts = [f"Files in {path}/:\n" + ("\n".join(area.listing(budget)) or "(none)")]
    names = [] if area.prefix else sorted(islice(area.files(), MOST_ATTACHMENTS + 1))
    sizes = (os.path.getsize(file) for name in names if os.path.isfile(file := door.workspace.root / name))  # noqa: PTH113, PTH202
    if len(names) <= MOST_ATTACHMENTS and 3 * len(parts[0]) + sum(sizes) <= budget:
        for name in names:
            with suppress(Refusal):
                parts.append(_file(door, name, budget))
    return "\n\n".join(parts)


def _picture(door: Door, path: str) -> Picture:
    data = door.read(path) or b""
    if not (start := _PICTURE_START.match(data)):
        raise Refusal(f"{path} is not a PNG, JPEG, GIF or WebP picture. Save it as one of those.")
    return Picture(Path(path).name, f"image/{start.lastgroup}", data)
