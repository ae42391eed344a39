"""Finding where each patch begins and ends in a text that may hold prose and code blocks as well.

The text is read a line at a time, keeping track of the Markdown fence that is open. Where a patch starts, the finder
looks down for its end, and up for its file's name. The *wrapping* of a patch is what stands around it only to present
it: a fence, a `<code>` tag, or a shell's here-document. That goes with the patch, so that the prose can be shown
without it. A patch inside a fence that holds other code is part of that code, and is passed over.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from treadle.changes.blocks import REPLACE, SEARCH, block_end
from treadle.changes.indentation import indent_of
from treadle.quoting import Fence, fenced
from treadle.workspace.text import split_lines

Form = Literal["blocks", "diff", "envelope"]

PATCH_SUFFIXES = (".patch", ".diff", ".rej", ".mbox", ".eml")
"""Files with such names hold patches as their content."""

BEGIN = re.compile(r"(?i)[ \t]*(?:.{0,200}\bapply_?patch\b.{0,40})?\*{3} ?Begin Patch[ *]*\s*")
END = re.compile(r"(?i)[ \t]*\+?\*{3} ?End Patch\b.*\s*")
FILE = re.compile(r"(?i)[ \t]*\*{3} ?(Add|Update|Delete) File: *(.*)\s*")
GIT_LINE = re.compile(
    r"diff -|index \w+\.\.|Index: |={20}|(?:old|new|new file|deleted file) mode |(?:dis)?similarity index "
    r"|(?:rename|copy) (?:from|to) |Binary files |GIT binary patch"
)
_HERE_DOCUMENT = re.compile(r"(?=.{0,200}\b(?:apply_?patch|git apply|patch)\b).{0,300}<<-? ?\W?(\w+).*\s*")
# Where a file holds fences of its own, aider has the model use tags.
_TAG = re.compile(r"</?(?:source|sourcecode|code|codeblock|pre)>\w*\s*")
_ASIDE = re.compile(r"\s*(?:(?://|#) .*\s*)?")
_NAME = re.compile(
    r"(?i)(?:[#>/*_<!-]+ *|\d+\. )*(?:(?:in|file(?: ?name)?|path)\b[:*]* +)?[*`\"']*"
    r"(?P<name>[\w@.~/\\\[(][^\s*`\"'<>:]*(?: [^\s*`\"'<>:]+){0,2})[*`\"':]*(?: -->| \*/)?"
)
_PATH = re.compile(r"\S*(?:\w\.[A-Za-z]\w*|/[\w.-]*\w)|\.\w\S*|[A-Z][a-z]+file|[A-Z]{5,}")
_MENTION = re.compile(r"`([^`\s]{1,200})`|\*\*([^*`\s]{1,200})\*\*|([\w/.-]{1,200}):\s*$")
_LIST_OR_RULE = re.compile(r"[-+] [^ ]|---\s*$")
_HUNK_OPENING = re.compile(r"@@(?: .*)?\s*\n(?: .*\n|\n)*[-+]")
_LONGEST_NAME = 300
_NAME_LINES_ABOVE = 6
_OPENING_CHARACTERS = 10_000


@dataclass(frozen=True, slots=True)
class Passage:
    form: Form
    body: str
    name: str
    """The file that the lines above the patch name, if they do."""
    start: int
    end: int
    """`text[start:end]` is the patch with the lines of its name and fences."""
    closed: bool
    """Something marks its end. Otherwise it runs to the end of the text, which may have been cut off."""

    @property
    def text(self) -> str:
        """The passage in a form that reads the same beside any other."""
        name = f"`{self.name}`\n" if self.name else ""
        return f"{name}{fenced(self.body, 'diff')}\n"


def passages(text: str, alone: bool = False) -> list[Passage]:
    """The patches in `text`. With `alone`, the text is known to be a patch, so an unmarked line does not end a diff."""
    return list(_Finder(text, alone).passages())


def is_patch(text: str) -> bool:
    """Whether `text` begins as a patch does, which a document about patches would not."""
    text = text[:_OPENING_CHARACTERS]
    first = next(_Finder(text, alone=True).passages(), None)
    if not first or text[: first.start].strip():
        return False
    opens_with_heading = text[first.start :].lstrip().startswith("# ")
    if opens_with_heading:
        return False
    if first.body.startswith("@@"):
        return bool(_HUNK_OPENING.match(first.body))
    return True


class _Finder:
    def __init__(self, text: str, alone: bool) -> None:
        self.lines = split_lines(text)
        self.starts = [0, *accumulate(map(len, self.lines))]
        self.alone = alone
        self.fence: Fence | None = None
        """The fence that is open at the line being read."""
        self.first_free = 0
        """The first line that no earlier passage has taken."""
        self.has_found_one = False

    def passages(self) -> Iterator[Passage]:
        at = 0
        fence_holds: Literal["nothing yet", "patches", "code"] = "nothing yet"
        while at < len(self.lines):
            if fence_holds != "code" and (form := self._form(at)):
                yield self._take(form, at)
                at = self.first_free
                fence_holds = "patches" if self.fence else "nothing yet"
                continue
            line = self.lines[at]
            if not self.fence:
                self.fence = Fence.opened_by(line)
            elif self.fence.closed_by(line):
                self.fence = None
                self.first_free = at + 1
                fence_holds = "nothing yet"
            elif fence_holds == "nothing yet" and not _may_precede_patch(line):
                fence_holds = "code"
            at += 1

    def _take(self, form: Form, start: int) -> Passage:
        """The passage whose patch begins at line `start`. Moves `first_free` past it."""
        end, closed = self._end(form, start)
        body = self._body(start, end)
        name, top = self._name(start)
        self.first_free = self._skip_wrapping(start, end)
        self.has_found_one = True
        return Passage(form, body, name, self.starts[top], self.starts[self.first_free], closed)

    def _line(self, at: int) -> str:
        """A line without the indent of the open fence. Empty beyond either end of the text."""
        if not 0 <= at < len(self.lines):
            return ""
        if self.fence:
            return self.lines[at].removeprefix(self.fence.indent)
        return self.lines[at]

    def _form(self, at: int) -> Form | None:
        """The kind of patch that begins at this line, if one does."""
        line = self._line(at)
        # A block that has lost its first line must still be found, so that the others are not applied without it.
        if SEARCH.fullmatch(line) or REPLACE.fullmatch(line):
            return "blocks"
        if BEGIN.fullmatch(line) or (FILE.fullmatch(line) and (self.fence or self.alone)):
            return "envelope"
        if self._starts_diff(at, line):
            return "diff"
        return None

    def _starts_diff(self, at: int, line: str) -> bool:
        if line.startswith("diff --git "):
            return True
        if line.startswith("--- ") and self._line(at + 1).startswith("+++ "):
            return True
        if GIT_LINE.match(line) and any(self._line(at + ahead).startswith("+++ ") for ahead in (2, 3)):
            return True
        if line.startswith("@@"):
            return self.alone or self.has_found_one or bool(self._name(at)[0])
        # Marked lines with no header at all are a diff only at the top of a `diff` fence, under a file's name.
        tops_diff_fence = self.fence and self.fence.info.startswith("diff") and Fence.opened_by(self._line(at - 1))
        if tops_diff_fence and line.startswith((" ", "+", "-")):
            return bool(self._name(at, mentions=False)[0])
        return False

    def _end(self, form: Form, start: int) -> tuple[int, bool]:
        """The line after the patch, and whether anything marks that as its end."""
        if form == "blocks":
            return self._block_end(start)
        for at in range(start + 1, len(self.lines)):
            line = self._line(at)
            if form == "envelope" and END.fullmatch(line):
                return at + 1, True
            # The lines of a diff begin with a mark, so an indented fence is one of them.
            if self.fence and not indent_of(line) and self.fence.closed_by(self.lines[at]):
                return at, True
            if form == "diff" and self._leaves_diff(at, start):
                return at, True
        return len(self.lines), False

    def _block_end(self, start: int) -> tuple[int, bool]:
        if REPLACE.fullmatch(self.lines[start]):
            return start + 1, True
        last = block_end(self.lines, start)
        if last is None:
            return len(self.lines), False
        # A divider at the very end may be where the reply was cut off.
        closed = last + 1 < len(self.lines) or bool(REPLACE.fullmatch(self.lines[last]))
        return last + 1, closed

    def _leaves_diff(self, at: int, start: int) -> bool:
        """Whether the line at `at` is no longer part of the diff that began at `start`."""
        line = self._line(at)
        if self.fence or self.alone:
            return self._ends_here_document(at, start)
        if not line.strip():
            # A list in the prose below looks like removed lines.
            return line[0] != " " and bool(_LIST_OR_RULE.match(self._line(at + 1)))
        return line[0] not in " +-@\\" and not GIT_LINE.match(line)

    def _ends_here_document(self, at: int, start: int) -> bool:
        opening = _HERE_DOCUMENT.fullmatch(self._line(start - 1))
        return bool(opening and opening[1] == self._line(at).strip())

    def _body(self, start: int, end: int) -> str:
        """The patch's own lines, without an indent that its marker and all of them share."""
        lines = [self._line(at) for at in range(start, end)]
        if lines[0].lstrip().startswith(("<", "*")):
            indent = indent_of(lines[0])
            # Markers may be indented without the code between them.
            if all(line.startswith(indent) for line in lines if line.strip()):
                lines = [line.removeprefix(indent) for line in lines]
        return "".join(lines)

    def _skip_wrapping(self, start: int, end: int) -> int:
        """The line after what closes the patch's here-document, tag and fence, if nothing else stands before that."""
        if self._ends_here_document(end, start) or _TAG.fullmatch(self._line(end)):
            end += 1
        if not self.fence:
            return end
        for at in range(end, len(self.lines)):
            line = self.lines[at]
            if Fence.opened_by(line) and self.fence.closed_by(line):
                self.fence = None
                return at + 1
            if line.strip():
                break
        return end

    def _name(self, start: int, mentions: bool = True) -> tuple[str, int]:
        """The file that is named above a patch, and the first line that belongs with the patch.

        With `mentions`, a sentence that mentions exactly one path names the file too.
        """
        top = start
        is_in_fence = bool(self.fence)
        for at in reversed(range(max(self.first_free, start - _NAME_LINES_ABOVE), start)):
            line = self.lines[at]
            if fence := Fence.opened_by(line):
                top = at
                is_in_fence = False
                if name := _name_after(fence):
                    return name, top
            elif _is_wrapping(line):
                top = at
            elif name := _name_in(line, sure=is_in_fence or self.alone):
                if is_in_fence and at > self.first_free and Fence.opened_by(self.lines[at - 1]):
                    return name, at - 1
                return name, at
            elif line.strip():
                name = _name_mentioned_in(line) if mentions else ""
                return name, top
        return "", top


def _is_wrapping(line: str) -> bool:
    return bool(_TAG.fullmatch(line) or _HERE_DOCUMENT.fullmatch(line))


def _may_precede_patch(line: str) -> bool:
    """Whether a line in a fence is a file's name, a blank, a comment or wrapping. Anything else is code."""
    return bool(_name_in(line, sure=True) or _ASIDE.fullmatch(line) or _is_wrapping(line))


def _name_after(fence: Fence) -> str:
    """The path on a fence's opening line, as in `diff title="a.py"`."""
    words = re.split(r"[\s:=\"']+", fence.info[:_LONGEST_NAME])
    return next(filter(_PATH.fullmatch, words), "")


def _name_mentioned_in(sentence: str) -> str:
    """The one path that a sentence quotes, stresses or ends with. Empty if there are none or several."""
    words = {"".join(groups) for groups in _MENTION.findall(sentence[-_LONGEST_NAME:])}
    paths = [word for word in words if _PATH.fullmatch(word) and not word.isupper()]
    return paths[0] if len(paths) == 1 else ""


def _name_in(line: str, sure: bool) -> str:
    """The file's name, if the line is nothing else. Unless a name is `sure` to stand here, it must look like one."""
    line = line.strip()
    if len(line) > _LONGEST_NAME:
        return ""
    found = _NAME.fullmatch(line)
    if not found:
        return ""
    name = found["name"]
    is_quoted = line.strip("*:") == f"`{name}`"
    if is_quoted:
        return name
    if " " in name:
        words = name.split()
        is_name = "/" in words[0] and bool(_PATH.fullmatch(words[-1]))
    else:
        is_bare_word = line == name and name.isalnum()
        is_name = bool(_PATH.fullmatch(name)) or (sure and is_bare_word)
    return name if is_name else ""
