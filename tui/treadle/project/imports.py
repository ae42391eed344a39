"""`@docs/style.md` in an instruction file, which brings in that file as it does for Claude Code.

An import that has a line to itself is replaced by the file. One in a sentence stays, and the file follows the text.
An `@` in code is only text, and so is one that names no file, such as `@alice` or `@types/node`.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from treadle.project.agent_files import AgentFiles
from treadle.project.markdown import prose_of

MOST_IMPORTS = 20

_IMPORT = re.compile(r"(?<![A-Za-z0-9@/\\.+-])@((?:\\ |[^\s,;()\[\]<>\"“”，。、；：（）])+)")
_MEANT_AS_FILE = re.compile(r"^(~|\.\.?)/.*[^/]$|\.(md|mdc|markdown|txt|rst|json|toml|ya?ml)$", re.IGNORECASE)
_CLOSING_MARKS = ".:!?*_'|"
_MAY_IMPORT = ("", ".md", ".mdc", ".markdown", ".txt")


@dataclass(slots=True)
class Importer:
    """Follows the imports of one instruction file, and of the files that those bring in."""

    reader: AgentFiles
    is_users_own: bool
    taken: set[str]
    """The real paths of the files that the model has already. Each import is added."""
    count: int = 0

    def expanded(self, file: Path, text: str) -> str:
        if not _IMPORT.search(text) or file.suffix.lower() not in _MAY_IMPORT:
            return text
        pieces = []
        afterwards = []
        done = 0
        for found in _IMPORT.finditer(prose_of(text)):
            other = self._target(file, found[1])
            if other is None:
                continue
            imported = self._text_of(other)
            if imported and _has_own_line(text, found):
                pieces += [text[done : found.start()], imported]
                done = found.end()
            elif imported:
                afterwards.append(f"\n\nFrom {self.reader.shown(other)}:\n{imported}")
        return "".join([*pieces, text[done:], *afterwards])

    def _target(self, file: Path, written: str) -> Path | None:
        """The file that `@written` names, seen from `file`."""
        whole = written.replace("\\ ", " ")
        bare = whole.partition("#")[0].rstrip(_CLOSING_MARKS)
        for name in (whole, bare):
            other = Path(os.path.normpath(file.parent / os.path.expanduser(name)))  # noqa: PTH111 - never raises
            if os.path.isfile(other):  # noqa: PTH113 - never raises
                return other
        if _MEANT_AS_FILE.search(bare):
            self.reader.note(file, f"imports @{bare}, which was not found. A path starts from the file's own folder.")
        return None

    def _text_of(self, file: Path) -> str:
        """Empty if the model has the file already, or cannot have it."""
        real_path = os.path.realpath(file)
        if real_path in self.taken:
            return ""
        if self.count == MOST_IMPORTS:
            self.reader.note(file, f"was left out, since one file may bring in only {MOST_IMPORTS} others.")
            return ""
        self.taken.add(real_path)
        self.count += 1
        return self.expanded(file, self.reader.read(file, self.is_users_own))


def only_imports(text: str) -> bool:
    """Whether `text` says nothing of its own, like a `CLAUDE.md` that is the one line `@AGENTS.md`."""
    return not _IMPORT.sub("", text).strip()


def _has_own_line(text: str, found: re.Match[str]) -> bool:
    line_start = text.rfind("\n", 0, found.start()) + 1
    return text[line_start:].partition("\n")[0].strip() == found[0]
