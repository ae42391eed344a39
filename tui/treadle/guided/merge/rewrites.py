"""Telling which of the file's definitions an answer rewrites, and putting the new version in its place."""

import re

from rapidfuzz import fuzz

from treadle.changes.placeholders import stands_in
from treadle.code.definitions import Definition
from treadle.code.languages import language_of
from treadle.guided.merge.alignment import Alignment, beside, shown_runs, written_runs
from treadle.guided.merge.excerpt import LONG_LINES, FileExcerpt, Merged, Omission, Splice, margin, span
from treadle.guided.merge.layout import shifted

_SAME_BODY = 90
_OVERLOADING = ("java", "csharp", "cpp")
_COMMENT = re.compile(r"\s*(#(?!\[)|//|/\*|\*|;)")
_DOCSTRING = re.compile(r'''(?s).*?:[ \t]*\n(\s*r?("""|\'\'\').*?\2[ \t]*(\n|$))?''')
_SETTING = re.compile(r"""(\s*\S+?\s*(?:=\s*|:\s+))((?:"[^"]*"|'[^']*'|.)*?)(\s+[#;].*|\s*)""")


def counterparts(excerpt: FileExcerpt, lines: list[str], written: list[Definition]) -> dict[Definition, Definition]:
    """For each written definition that is not new, the file's. Namesakes and overloads go by likeness."""
    namesakes: dict[str, list[Definition]] = {}
    for old in excerpt.definitions:
        namesakes.setdefault(old.own_name, []).append(old)
    pairs = [
        (_fit(excerpt, old, lines, new), new, old)
        for new in written
        for old in namesakes.get(new.own_name, ())
        if (_may_be(old, new) or _strayed(excerpt, old, lines, new)) and not _overloads(excerpt, old, lines, new)
    ]
    found: dict[Definition, Definition] = {}
    for _, new, old in sorted(pairs, key=lambda pair: pair[0], reverse=True):
        if new not in found and old not in found.values():
            found[new] = old
    return found


def _may_be(old: Definition, new: Definition) -> bool:
    """An answer may leave out what a definition belongs to, and may invent a section for a key."""
    if (old.kind == "class") != (new.kind == "class"):
        return False
    return not new.owner or f".{old.owner}".endswith(f".{new.owner}") or (new.kind == "key" and not old.owner)


def _strayed(excerpt: FileExcerpt, old: Definition, lines: list[str], new: Definition) -> bool:
    """A bare method that follows a class in the answer seems to be its member, but may be another class's."""
    same = old.signature == new.signature and old.kind == new.kind == "function" and excerpt.shows(old)
    return same and _SAME_BODY <= fuzz.ratio(_words(excerpt.lines, old), _words(lines, new)) < 100


def _fit(excerpt: FileExcerpt, old: Definition, lines: list[str], new: Definition) -> tuple[bool, bool, bool, float]:
    shown = old.head_line - 1 in excerpt.shown
    alike = fuzz.ratio(_words(excerpt.lines, old), _words(lines, new))
    return shown, old.name == new.name, old.signature == new.signature, alike


def _overloads(excerpt: FileExcerpt, old: Definition, lines: list[str], new: Definition) -> bool:
    """Whether `new` stands beside `old`: it has other parameters, and calls `old`, has other access or never saw it."""
    language = language_of(excerpt.path)
    if not language or language.name not in _OVERLOADING:
        return False
    call = f"{old.own_name}("
    calls_it = _words(lines, new).count(call) > _words(excerpt.lines, old).count(call)
    access, parameters = ({part(each.signature) for each in (old, new)} for part in (_access, _parameters))
    return (
        new.kind == "function"
        and len(parameters) > 1
        and (calls_it or len(access) > 1 or old.head_line - 1 not in excerpt.shown)
    )


def _access(signature: str) -> str:
    return "".join(re.findall(r"\b(?:public|protected|internal|private)\b", signature))


def _parameters(signature: str) -> str:
    return "".join(signature.partition("(")[2].split())


def _words(lines: list[str], definition: Definition) -> str:
    return " ".join(" ".join(lines[definition.head_line - 1 : definition.end_line]).split())


def rewritten(excerpt: FileExcerpt, old: Definition, lines: list[str], new: Definition) -> Merged:
    ours, head = excerpt.lines[span(old).start : old.end_line], old.head_line - old.start_line
    shift = margin(lines[new.head_line - 1]), margin(ours[head])
    above = list(shifted(lines[new.start_line - 1 : new.head_line - 1], shift))
    above = [line for line in above if line in ours or not stands_in(line.strip())]
    body = list(shifted(lines[new.head_line - 1 : new.end_line], shift))
    if not excerpt.shows(old):
        doubt = f"The model was not shown {old.name}, and wrote it anew."
        same = _words(excerpt.lines, old) == _words(lines, new)
        return Merged([] if same else [Splice(old.head_line - 1, old.end_line, tuple(body), doubt)])
    # Comments that the answer has above another definition have moved there.
    moved = head > 1 and not above and all(line in lines for line in ours[:head]) and any(map(str.isalpha, ours[0]))
    moved = moved and excerpt.lines.count(ours[0]) == 1
    merged = Merged([Splice(old.start_line - 1, old.head_line - 1)]) if moved else _above(old, ours[:head], above)
    runs = written_runs(excerpt, body)
    copied = sum(line in ours for line in body)
    sparse = len(ours) - head >= LONG_LINES and 2 * len(lines) < len(ours) - head and 5 * copied >= 2 * len(body)
    if sparse or any(run.key is None for run in runs):
        shown = shown_runs(excerpt, range(old.head_line - 1, old.end_line))
        merged.extend(Alignment(excerpt, shown, runs, beside, sparse).merged())
        return merged
    if old.kind == "key":
        body = _with_layout(ours[head:], body)
    elif excerpt.path.endswith(".py") and old.kind == "function":
        body, omitted = _with_docstring(old, ours[head:], body)
        merged.omissions += omitted
    if [line.rstrip() for line in body] != [line.rstrip() for line in ours[head:]]:
        merged.splices.append(Splice(old.head_line - 1, old.end_line, tuple(body)))
    return merged


def _above(old: Definition, ours: list[str], theirs: list[str]) -> Merged:
    """The comments above a definition stay unless the answer has comments there, and so do its decorators."""
    merged, kept = Merged(), []
    for is_comment in (True, False):
        rows = [row for row, line in enumerate(ours) if bool(_COMMENT.match(line)) == is_comment]
        if rows and not any(bool(_COMMENT.match(line)) == is_comment for line in theirs):
            kept += rows
            removal = Splice(old.start_line - 1 + rows[0], old.start_line + rows[-1])
            merged.omissions += [] if theirs else [Omission(ours[rows[0]].strip(), removal)]
    lines = [ours[row] for row in sorted(kept)]
    lines = lines + theirs if lines and _COMMENT.match(lines[0]) else theirs + lines
    if lines != ours:
        merged.splices.append(Splice(old.start_line - 1, old.head_line - 1, tuple(lines)))
    return merged


def _with_docstring(old: Definition, ours: list[str], theirs: list[str]) -> tuple[list[str], list[Omission]]:
    had, has = (_DOCSTRING.match("\n".join(lines)) for lines in (ours, theirs))
    if not had or not had[1] or not has or has[1]:
        return theirs, []
    first, docstring = had.string.count("\n", 0, had.start(1)), had[1].rstrip("\n").split("\n")
    start, place = old.head_line - 1 + first, has[0].count("\n")
    omission = Omission(f"the docstring of {old.name}", Splice(start, start + len(docstring)))
    kept = theirs[:place] + docstring + theirs[place:]
    return kept, [omission] * (kept == ours)


def _with_layout(ours: list[str], theirs: list[str]) -> list[str]:
    """A setting keeps its spacing and its comment."""
    old, new = _SETTING.fullmatch(ours[0]), _SETTING.fullmatch(theirs[0])
    if not old or not new or not new[2]:
        return theirs
    return [old[1] + new[2] + (old[3] if new[3].strip() in ("", old[3].strip()) else new[3]), *theirs[1:]]
