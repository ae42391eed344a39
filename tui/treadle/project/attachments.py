"""The files, folders and pictures that go to the model with a prompt.

`plan` turns the paths that a prompt mentions into a list of attachments, which the screen can show while the user
types. `attach` then reads them, and shares one budget among them. A path that is marked with `@` is always meant. One
that is only named in passing is left out if it is a picture, or if reading it needs permission, and comes whole only
if it is small.
"""

import math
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
from treadle.workspace.mentions import OPENING_QUOTES, Mention
from treadle.workspace.notebook import as_shown, is_notebook
from treadle.workspace.text import split_lines

MOST_ATTACHMENTS = 20
PICTURE_TOKENS = 800
"""Servers scale a picture to some hundreds of tokens, whatever its bytes."""

_BYTES_PER_TOKEN = 3
_IN_PASSING_BUDGET = 1500 * _BYTES_PER_TOKEN
_PICTURE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_PICTURE_START = re.compile(
    rb"(?P<png>\x89PNG\r\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8)|(?P<webp>RIFF.{4}WEBP)", re.DOTALL
)

AttachmentKind = Literal["file", "folder", "picture"]


@dataclass(frozen=True, slots=True)
class Attachment:
    path: str
    kind: AttachmentKind
    range: tuple[int, int] | None = None
    tokens: int = 0
    """An estimate."""
    asks: bool = False
    """The user is asked before it is sent."""
    in_passing: bool = False
    """The prompt only names it, so the model may have no need of its text."""

    @property
    def label(self) -> str:
        """For example `src/` or `cart.py:10-20`."""
        label = self.path
        if self.kind == "folder":
            label += "/"
        if self.range:
            first, last = self.range
            label += f":{first}-{last}"
        return label


def plan(door: Door, named: Sequence[Mention], typed: Sequence[Mention], budget: int) -> list[Attachment]:
    """An attachment for each of the `named` paths that is to be sent, with its size.

    `typed` are the mentions in the user's own words. Only there does `@.env` give permission to send a secret.
    """
    preview = door.for_preview()
    preview.permit_names(consented(door, typed))
    meant = {mention.path for mention in named if mention.manner != "named"}
    planned: dict[tuple[str, object], Attachment] = {}
    for mention in named:
        path, lines, kind = mention.path, mention.lines, _kind(mention)
        in_passing = mention.manner == "named"
        # A file named in passing adds nothing to the same file, or lines of it, marked with `@`.
        if (path, lines) in planned or (in_passing and (kind == "picture" or path in meant)):
            continue
        size, asks = 0, False
        if len(planned) < MOST_ATTACHMENTS:
            try:
                size = _size(preview, mention, budget)
            except Closed:
                asks = True
            except Refusal:
                pass  # `attach` says why.
        if asks and in_passing:
            continue
        if asks and kind != "folder":
            size = (door.workspace.root / path).stat().st_size
        if in_passing:
            size = min(size, _IN_PASSING_BUDGET)
        tokens = PICTURE_TOKENS if kind == "picture" else math.ceil(min(size, budget) / _BYTES_PER_TOKEN)
        planned[path, lines] = Attachment(path, kind, lines, tokens, asks, in_passing)
    return list(planned.values())


def _kind(mention: Mention) -> AttachmentKind:
    if mention.folder:
        return "folder"
    if mention.path.lower().endswith(_PICTURE_ENDINGS):
        return "picture"
    return "file"


def consented(door: Door, typed: Sequence[Mention]) -> set[str]:
    """The paths in the workspace that the user has permitted by marking them with an `@` that they typed."""
    paths = set()
    for mention in typed:
        path = Path(mention.path)
        # A link with a harmless name is not the user's word for the secret behind it.
        has_own_name = Path(mention.written).name == path.name
        is_pasted = any(door.was_pasted(f"@{quote}{mention.written}") for quote in ("", *OPENING_QUOTES))
        if mention.manner == "marked" and has_own_name and not is_pasted and not path.is_absolute():
            paths.add(mention.path)
    return paths


def attach(
    door: Door, wanted: Sequence[Attachment], budget: int, refused: Collection[str]
) -> tuple[list[str], tuple[Picture, ...], list[Notice]]:
    """The texts and the pictures, and notices of what was left out. Raises `Closed` if the user must be asked."""
    notices = []
    if len(wanted) > MOST_ATTACHMENTS:
        notices.append(Notice(f"Only the first {MOST_ATTACHMENTS} of {len(wanted)} files were attached.", "warning"))
    wanted = [each for each in wanted[:MOST_ATTACHMENTS] if each.path not in refused]
    _require_permission(door, wanted)
    texts: dict[Attachment, str] = {}
    pictures = []
    texts_left = len([each for each in wanted if each.kind != "picture"])
    # Smallest first, so that what they leave of their share goes to the long ones.
    for each in sorted(wanted, key=lambda each: each.tokens):
        try:
            if each.kind == "picture":
                pictures.append(_picture(door, each.path))
                continue
            share = max(budget, 0) // texts_left
            texts_left -= 1
            if each.in_passing:
                share = min(share, _IN_PASSING_BUDGET)
            if each.kind == "folder":
                texts[each] = _folder(door, each.path, share)
            else:
                texts[each] = _file(door, each.path, share, each.range)
            budget -= len(texts[each])
        except Refusal as refusal:
            texts[each] = str(refusal)
            notices.append(Notice(f"Not attached. {refusal}", "warning"))
    return [texts[each] for each in wanted if each in texts], tuple(pictures), notices


def _require_permission(door: Door, wanted: Sequence[Attachment]) -> None:
    """Raises `Closed` for the first attachment that still needs the user's word, before any counts as seen."""
    for each in wanted:
        if not each.asks:
            continue
        if each.kind == "folder":
            Area.at(door, each.path)
        else:
            door.read(each.path)


def _size(door: Door, mention: Mention, budget: int) -> int:
    if mention.folder:
        return len(_folder(door, mention.path, budget))
    data = door.read(mention.path) or b""
    if not mention.lines and not is_notebook(mention.path):
        return len(data)
    first, last = mention.lines or (1, None)
    lines = split_lines(as_shown(mention.path, door.workspace.decode(mention.path, data)))
    return sum(map(len, lines[first - 1 : last]))


def _file(door: Door, path: str, budget: int, lines: tuple[int, int] | None = None) -> str:
    start, end = lines or (None, None)
    return f"{path}:\n{fenced(read(door, path, budget, start, end).text)}"


def _folder(door: Door, path: str, budget: int) -> str:
    """Its list of files, and their text too if all of it fits."""
    area = Area.at(door, path)
    rows = "\n".join(area.listing(budget)) or "(none)"
    listing = f"Files in {path}/:\n{rows}"
    if area.prefix:
        return listing  # It is outside the workspace.
    names = sorted(islice(area.files(), MOST_ATTACHMENTS + 1))
    if len(names) > MOST_ATTACHMENTS:
        return listing
    files = [door.workspace.root / name for name in names]
    size = sum(file.stat().st_size for file in files if os.path.isfile(file))  # noqa: PTH113 - never raises
    # Each file's heading and fence take about twice its row in the listing.
    if 3 * len(listing) + size > budget:
        return listing
    parts = [listing]
    for name in names:
        with suppress(Refusal):
            parts.append(_file(door, name, budget))
    return "\n\n".join(parts)


def _picture(door: Door, path: str) -> Picture:
    data = door.read(path) or b""
    start = _PICTURE_START.match(data)
    if not start:
        raise Refusal(f"{path} is not a PNG, JPEG, GIF or WebP picture. Save it as one of those.")
    return Picture(Path(path).name, f"image/{start.lastgroup}", data)
