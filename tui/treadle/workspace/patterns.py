"""File patterns as git writes them, for ignore files and for a tool's `glob`.

A pattern is matched one name at a time. Going into a folder strips that folder from each pattern and drops those
that cannot match any more, so the cost for a file depends on neither its depth nor the rules for other folders.
"""

import fnmatch
import re
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import islice, product
from typing import NamedTuple

MOST_ALTERNATIVES = 200

_WILD = re.compile(r"[*?\[\\]")
_TOKEN = re.compile(r"\\(.)|\[([!^]?)(\]?(?:\[:[a-z]+:\]|\\.|[^\]\\])*)\]", re.DOTALL)
_CLASSES = {
    "[:alnum:]": "a-zA-Z0-9",
    "[:alpha:]": "a-zA-Z",
    "[:blank:]": " \t",
    "[:cntrl:]": "\x00-\x1f\x7f",
    "[:digit:]": "0-9",
    "[:graph:]": '"-~!',
    "[:lower:]": "a-z",
    "[:print:]": " -~",
    "[:punct:]": ":-@!-/[-`{-~",
    "[:space:]": " \t\n\r",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9a-fA-F",
}
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[]*\])")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


class Rule(NamedTuple):
    """One line of an ignore file."""

    parts: tuple[str, ...]
    """The names of a path, each with wildcards. `**` stands for any number of folders, and is never last."""
    negated: bool
    folders_only: bool
    hides_tracked: bool = False
    """It also holds for a file that git tracks, as none of git's own rules does."""

    @property
    def here(self) -> tuple[str, ...]:
        """The parts, if a leading `**` stands for no folder."""
        return self.parts[1:] if self.parts[0] == "**" else self.parts


class Patterns:
    """The rules that apply in one folder, the strongest first. With `ignores_case`, the rules are in lower case."""

    def __init__(self, rules: tuple[Rule, ...] = (), ignores_case: bool = False) -> None:
        self.rules = rules
        self.ignores_case = ignores_case
        self._final = [rule for rule in rules if len(rule.here) == 1]
        """The rules that can match an entry of this folder itself."""
        self._candidates = _sieve({rule.here[0] for rule in self._final})
        self._leads_on = _sieve({rule.here[0] for rule in rules if len(rule.here) > 1})
        """Picks the subfolders that a rule names on its way to something deeper."""

    def plus(self, lines: Iterable[str], hides_tracked: bool = False) -> "Patterns":
        """These rules with the lines of an ignore file added. Its last line is the strongest."""
        if self.ignores_case:
            lines = [line.lower().replace("[:upper:]", "[:lower:]") for line in lines]
        added = [rule._replace(hides_tracked=hides_tracked) for rule in map(_rule, lines) if rule]
        if not added:
            return self
        return self._with([*reversed(added), *self.rules])

    def among(self, names: Collection[str], folders: Container[str]) -> dict[str, Rule]:
        """Those of a folder's `names` that match, each with its rule. `folders` says which names are folders."""
        if self.ignores_case:
            lowered = self._candidates([name.lower() for name in names])
            candidates = {name for name in names if name.lower() in lowered}
        else:
            candidates = self._candidates(names)
        matched = {}
        for name in candidates:
            rule = self.match(name, name in folders)
            if rule:
                matched[name] = rule
        return matched

    def match(self, name: str, folder: bool = False) -> Rule | None:
        """The rule by which an entry of this folder matches, if it does. The strongest rule that fits it decides."""
        if self.ignores_case:
            name = name.lower()
        for rule in self._final:
            if (folder or not rule.folders_only) and _compiled(rule.here[0])(name):
                return None if rule.negated else rule
        return None

    def match_path(self, path: str) -> bool:
        """Whether the file at a path from this folder matches."""
        *folders, name = path.split("/")
        patterns = self
        for folder in folders:
            patterns = patterns.inside(folder)
        return patterns.match(name) is not None

    def inside(self, name: str) -> "Patterns":
        """The rules that apply in the subfolder `name`."""
        if self.ignores_case:
            name = name.lower()
        if self._leads_on([name]):
            return self._advanced(name)
        return self._anywhere

    @cached_property
    def _anywhere(self) -> "Patterns":
        """The rules that apply at any depth, which are all that most subfolders inherit."""
        return self._with([rule for rule in self.rules if rule.parts[0] == "**"])

    def _advanced(self, name: str) -> "Patterns":
        """The rules that apply at any depth, and the rest of each rule that begins with the folder `name`."""
        rules = []
        for rule in self.rules:
            if rule.parts[0] == "**":
                rules.append(rule)
            if len(rule.here) > 1 and _compiled(rule.here[0])(name):
                rules.append(rule._replace(parts=rule.here[1:]))
        return self._with(rules)

    def _with(self, rules: list[Rule]) -> "Patterns":
        """Patterns like these, with `rules` in place of their own."""
        return _patterns(tuple(dict.fromkeys(rules)), self.ignores_case)


def glob_test(glob: str) -> Callable[[str], bool]:
    """A test of relative paths. As well as git's wildcards, it takes `{a,b}` and several patterns with commas.

    Brackets, braces and commas also stand for themselves, so `app/[id]/*.tsx` finds the folder of that name.
    """
    lines: list[str] = []
    for line in _as_ignore_lines(glob):
        lines += islice(_readings(line), MOST_ALTERNATIVES)
    wanted = [line for line in lines if not line.startswith("!")]
    unwanted = [line for line in lines if line.startswith("!")]
    if wanted and "," in glob and not glob.startswith("!"):
        wanted += islice(_readings(glob), MOST_ALTERNATIVES)
    return Patterns().plus(wanted or ["*"]).plus(unwanted).match_path


def _readings(line: str) -> Iterator[str]:
    """`line` with the brackets in each of its names taken both as plain text and as a class."""
    choices = []
    for name in line.split("/"):
        plain = re.sub(r"(?<!\\)\[", r"\\[", name)
        choices.append(dict.fromkeys([plain, name]))
    return map("/".join, product(*choices))


def _as_ignore_lines(glob: str) -> Iterator[str]:
    """A glob's patterns as an ignore file would have them: `./src/,*.py` gives `/src/**` and `*.py`."""
    for alternative in islice(_alternatives(glob), MOST_ALTERNATIVES):
        for piece in _COMMA_OUTSIDE_BRACKETS.split(alternative):
            line = re.sub(r"^(!?)\./", r"\1/", piece.strip())
            if line.endswith("/"):
                line += "**"
            if line:
                yield line


def _alternatives(glob: str) -> Iterator[str]:
    """`glob` with its braces spelled out: `*.{c,h}` gives `*.h` and `*.c`."""
    waiting = [glob]
    while waiting:
        text = waiting.pop()
        braces = _BRACES.search(text)
        if braces:
            before, after = text[: braces.start()], text[braces.end() :]
            waiting += [before + choice + after for choice in braces[1].split(",")]
        else:
            yield text


def _rule(line: str) -> Rule | None:
    """The rule on one line of an ignore file. None for a comment or a blank line."""
    text = line.removesuffix("\r").rstrip(" ")
    ends_in_escaped_space = text.endswith("\\") and text + " " in line
    if ends_in_escaped_space:
        text += " "
    negated = text.startswith("!")
    text = text.removeprefix("!")
    if line.startswith("#") or not text.strip("/"):
        return None
    parts = [part for part in text.split("/") if part]
    applies_at_any_depth = "/" not in text.rstrip("/")
    if applies_at_any_depth:
        parts.insert(0, "**")
    if parts[-1] == "**":
        parts.append("*")
    # `**/**` means the same as `**`.
    kept = [part for at, part in enumerate(parts) if part != "**" or parts[at + 1] != "**"]
    return Rule(tuple(kept), negated, folders_only=text.endswith("/"))


_patterns = lru_cache(maxsize=512)(Patterns)


def _sieve(parts: set[str]) -> Callable[[Collection[str]], set[str]]:
    """A function that picks, from a folder's names, those that any of `parts` matches.

    For speed, a wildcard such as `*.pyc` is tried only if its plain text, `.pyc`, is in one of the names.
    """
    plain = {part for part in parts if not _WILD.search(part)}
    wild = [(_longest_plain_text(part), _compiled(part)) for part in parts - plain]

    def pick(names: Collection[str]) -> set[str]:
        together = "/".join(names)
        picked = plain.intersection(names)
        for text, matches in wild:
            if text in together:
                picked.update(filter(matches, names))
        return picked

    return pick


def _longest_plain_text(part: str) -> str:
    only_wildcards = _TOKEN.sub("?", part)
    return max(re.split(r"[*?]", only_wildcards), key=len)


@lru_cache(maxsize=4096)
def _compiled(part: str) -> Callable[[str], object]:
    """A test of one name against `part`. It uses fnmatch, whose expressions cannot backtrack without end."""
    expression = fnmatch.translate(_TOKEN.sub(_for_fnmatch, part))
    return re.compile(expression).match


def _for_fnmatch(token: re.Match[str]) -> str:
    """An escaped character or a `[…]` as fnmatch spells it, since fnmatch has no backslash and no `[^…]`."""
    escaped, negation, members = token.groups()
    if escaped in ("*", "?", "["):
        return f"[{escaped}]"
    if escaped:
        return escaped
    members = re.sub(r"\\(.)", r"\1", members)
    for name, characters in _CLASSES.items():
        members = members.replace(name, characters)
    if negation:
        return f"[!{members}]"
    return f"[{members}]"
