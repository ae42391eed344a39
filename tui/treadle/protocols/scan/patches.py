"""The patches that stand in a reply's prose, as one call to `apply_patch`."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from treadle.changes.blocks import DIVIDER
from treadle.changes.patches.files import is_applied, named_in
from treadle.changes.patches.passages import Passage, passages
from treadle.messages import ToolCall
from treadle.protocols.aliases import PATCH_TOOL
from treadle.protocols.scan.patch_intent import patches_meant
from treadle.workspace.folder import Workspace

_CHANGE = re.compile(r"@@|(?!--- |\+\+\+ )[-+]|\*{3} ?(?:Add|Delete|Move)|rename |(?:new|deleted) file|.* /dev/null")
CUT_OFF = "Your reply ended inside a patch, so none of it was applied. Send it again, whole, or in smaller parts."


@dataclass(frozen=True, slots=True)
class Patched:
    prose: Sequence[str]
    """The stretches of prose, without the patches that are to be applied."""
    call: ToolCall | None = None
    fault: str = ""


def patched(prose: Sequence[str], writes: Sequence[ToolCall], truncated: bool, workspace: Workspace | None) -> Patched:
    """A patch stays prose if it is an example, or if it shows a change that one of `writes` makes or that is made."""
    found = [(at, passage) for at, stretch in enumerate(prose) for passage in passages(stretch)]
    verdicts = patches_meant(_between(prose, found))
    found = [each for each, runs in zip(found, verdicts, strict=True) if runs]
    if truncated and found and not found[-1][1].closed:
        return Patched(prose, fault=CUT_OFF)
    chosen = _once([passage for _, passage in found])
    names = named_in(chosen)
    if not any(map(_is_substantial, chosen)) or any(_touches(call, names) for call in writes):
        return Patched(prose)
    if workspace and is_applied(chosen, workspace):
        return Patched(prose)
    kept: list[list[str]] = [[] for _ in prose]
    ends = [0] * len(prose)
    for at, passage in found:
        kept[at].append(prose[at][ends[at] : passage.start].lstrip("\r\n" if ends[at] else ""))
        ends[at] = passage.end
    rest = ["".join([*parts, stretch[end:]]) for parts, stretch, end in zip(kept, prose, ends, strict=True)]
    return Patched(rest, ToolCall(PATCH_TOOL, {"patch": "".join(passage.text for passage in chosen)}))


def _once(found: Sequence[Passage]) -> list[Passage]:
    """Models repeat themselves, and a patch that only adds lines would apply twice."""
    unique: dict[tuple[str, str], Passage] = {}
    name = ""
    for passage in found:
        name = passage.name or name
        unique.setdefault((name, passage.body), replace(passage, name=name))
    return list(unique.values())


def _between(prose: Sequence[str], found: Sequence[tuple[int, Passage]]) -> list[str]:
    """The words before each patch, and after the last."""
    words, stretch, start = [], 0, 0
    for at, passage in found:
        passed = [prose[stretch][start:], *prose[stretch + 1 : at]] if at > stretch else []
        words.append("\n".join([*passed, prose[at][0 if passed else start : passage.start]]))
        stretch, start = at, passage.end
    return [*words, "\n".join([prose[stretch][start:], *prose[stretch + 1 :]])]


def _is_substantial(passage: Passage) -> bool:
    """A marker or a header by itself is only being mentioned."""
    lines = passage.body.split("\n")
    return any(map(DIVIDER.fullmatch, lines)) if passage.form == "blocks" else any(map(_CHANGE.match, lines))


def _touches(call: ToolCall, names: Sequence[str]) -> bool:
    path = posixpath.basename(str(call.arguments.get("path") or ""))
    return not (path and names) or path in map(posixpath.basename, names)
