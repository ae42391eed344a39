"""The patches that stand in a reply's prose, as one call to `apply_patch`."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from treadle.changes.blocks import DIVIDER
from treadle.changes.patches.files import is_applied, named_in
from treadle.changes.patches.passages import Passage, passages
from treadle.messages import ToolCall
from treadle.protocols.aliases import PATCH_TOOL
from treadle.protocols.base import Answer
from treadle.protocols.scan.intent import has_words, judge_patches, meant_positions
from treadle.workspace.folder import Workspace

_CHANGE = re.compile(r"@@|(?!--- |\+\+\+ )[-+]|\*{3} ?(?:Add|Delete|Move)|rename |(?:new|deleted) file|.* /dev/null")
CUT_OFF = "Your reply ended inside a patch, so none of it was applied. Send it again, whole, or in smaller parts."


@dataclass(frozen=True, slots=True)
class Extracted:
    """A reply's prose and its patches, taken apart."""

    prose: Sequence[str]
    """The stretches of prose, without the patches that are to be applied."""
    call: ToolCall | None = None
    fault: str = ""


class _Found(NamedTuple):
    stretch: int
    """Which stretch of prose holds the patch."""
    passage: Passage


class Patches:
    """The patches in the stretches of `prose`, each judged by the words around it."""

    def __init__(self, prose: Sequence[str]) -> None:
        self._prose = prose
        self._found: list[_Found] = []
        for index, stretch in enumerate(prose):
            self._found += [_Found(index, passage) for passage in passages(stretch)]
        ending = prose[-1]
        if self._found and self._found[-1].stretch == len(prose) - 1:
            ending = ending[self._found[-1].passage.end :]
        self.groups = judge_patches(_words_around(prose, self._found), talks_on=has_words(ending))

    def caption(self, positions: range) -> str:
        """Some of the patches in a few words, such as "the patch to a.py"."""
        names = named_in([self._found[position].passage for position in positions])
        if not names:
            return "the patch"
        return f"the patch to {', '.join(names)}"

    def extract(
        self, answer: Answer, writes: Sequence[ToolCall], truncated: bool, workspace: Workspace | None
    ) -> Extracted:
        """Take the patches that are to be applied out of the prose.

        A patch stays prose if it is only shown, if one of the calls in `writes` changes its file, or if it is in the
        workspace already.
        """
        prose = self._prose
        meant = [self._found[position] for position in sorted(meant_positions(self.groups, answer))]
        if truncated and meant and not meant[-1].passage.closed:
            return Extracted(prose, fault=CUT_OFF)
        chosen = _without_repeats([patch.passage for patch in meant])
        names = named_in(chosen)
        if not any(map(_is_substantial, chosen)) or any(_touches(call, names) for call in writes):
            return Extracted(prose)
        if workspace and is_applied(chosen, workspace):
            return Extracted(prose)
        text = "".join(passage.text for passage in chosen)
        return Extracted(_prose_without(prose, meant), ToolCall(PATCH_TOOL, {"patch": text}))


def _prose_without(prose: Sequence[str], patches: Sequence[_Found]) -> list[str]:
    kept: list[list[str]] = [[] for _ in prose]
    last_ends = [0] * len(prose)
    for index, passage in patches:
        before = prose[index][last_ends[index] : passage.start]
        follows_a_patch = last_ends[index] > 0
        if follows_a_patch:
            before = before.lstrip("\r\n")
        kept[index].append(before)
        last_ends[index] = passage.end
    for index, stretch in enumerate(prose):
        kept[index].append(stretch[last_ends[index] :])
    return ["".join(parts) for parts in kept]


def _without_repeats(found: Sequence[Passage]) -> list[Passage]:
    """Each patch once. Models repeat themselves, and a patch that only adds lines would apply twice."""
    unique: dict[tuple[str, str], Passage] = {}
    name = ""
    for passage in found:
        name = passage.name or name
        unique.setdefault((name, passage.body), replace(passage, name=name))
    return list(unique.values())


def _words_around(prose: Sequence[str], patches: Sequence[_Found]) -> list[str]:
    """The words before each patch, and after the last."""
    words = []
    stretch = 0  # The previous patch ended in this stretch, at `start`.
    start = 0
    for index, passage in patches:
        if index == stretch:
            words.append(prose[index][start : passage.start])
        else:
            parts = [prose[stretch][start:], *prose[stretch + 1 : index], prose[index][: passage.start]]
            words.append("\n".join(parts))
        stretch = index
        start = passage.end
    words.append("\n".join([prose[stretch][start:], *prose[stretch + 1 :]]))
    return words


def _is_substantial(passage: Passage) -> bool:
    """Whether the patch changes anything. A marker or a header by itself is only being mentioned."""
    lines = passage.body.split("\n")
    if passage.form == "blocks":
        return any(map(DIVIDER.fullmatch, lines))
    return any(map(_CHANGE.match, lines))


def _touches(call: ToolCall, names: Sequence[str]) -> bool:
    """Whether a writing call may be for one of the files `names`. If either side names no file, it may."""
    path = posixpath.basename(str(call.arguments.get("path") or ""))
    if not path or not names:
        return True
    return path in map(posixpath.basename, names)
