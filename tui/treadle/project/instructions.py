"""`AGENTS.md`, `CLAUDE.md`, rules and their like: the user's own, the repository's, and those of folders further down.

The *standing* files go into the system prompt: the user's own, and those of each folder from the repository's root down
to the start folder. A *nested* file is in a subfolder, or is a rule for certain paths. It is added at the end of the
conversation when a file that it covers is first used, so that the server's cache of the prompt stays good.

Projects often keep the same text for several agents, by a link, an import or a copy. The model gets each text once.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from treadle.errors import Refusal
from treadle.messages import Message
from treadle.project.agent_files import AgentFiles, files_below, home, named, shares
from treadle.project.imports import Importer, only_imports
from treadle.project.markdown import Document
from treadle.workspace.generated import GENERATED
from treadle.workspace.patterns import glob_test

# An installed package's instructions are for its own developers, and those in .claude are for the folder above.
_NOT_NESTED = GENERATED | {".claude"}
_MAIN_FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
_LOCAL_FILES = ("AGENTS.override.md", "CLAUDE.local.md")
# These mostly repeat a main file in other words, so they are read only in a folder that has none.
_SUBSTITUTES = ("GEMINI.md", ".github/copilot-instructions.md", ".cursorrules", ".windsurfrules", ".clinerules")
_EVERY_PATH = ("**", "**/*")


@dataclass(frozen=True, slots=True)
class _RuleKind:
    folder: str
    globs_field: str
    """The field of the front matter that names the paths which a rule is for."""
    always_field: str = ""
    """The field that a rule for all paths must have switched on, if there is one."""


_RULE_KINDS = (
    _RuleKind(".claude/rules", "paths"),
    _RuleKind(".cursor/rules", "globs", "alwaysapply"),
    _RuleKind(".github/instructions", "applyto"),
    _RuleKind(".clinerules", "paths"),
)


@dataclass(frozen=True, slots=True)
class InstructionFile:
    path: Path
    heading: str
    text: str


@dataclass(frozen=True, slots=True)
class _Rule:
    path: Path
    text: str
    globs: list[str]
    """Empty for a rule that always holds."""

    def covers_any(self, names: list[str]) -> bool:
        unwanted = [glob for glob in self.globs if glob.startswith("!")]
        tests = [glob_test(",".join([glob, *unwanted])) for glob in self.globs if glob not in unwanted]
        return any(test(name) for test, name in product(tests, names))


class _Gathering:
    """Instruction files in the order in which the model gets them, without repeats."""

    def __init__(self, reader: AgentFiles) -> None:
        self.reader = reader
        self.files: list[InstructionFile] = []
        self._taken: set[str] = set()

    def add_own(self, config_folder: Path) -> None:
        heading = "The user's own {}:"
        candidates = [
            *named(config_folder, "AGENTS.md"),
            *_existing(home(), [".agents/AGENTS.md", ".claude/CLAUDE.md"]),
        ]
        for file in candidates:
            if self._add_file(file, heading, is_users_own=True):
                break
        self._add_general_rules(home(), heading)

    def add_folder(self, folder: Path, heading: str) -> None:
        """Add what holds for all of `folder`. A file's path goes where `heading` has `{}`."""
        has_main_file = False
        for file in _existing(folder, _MAIN_FILES):
            # The one in the home folder's .claude is the user's own.
            if file.parent != home() / ".claude" and self._add_file(file, heading):
                has_main_file = True
        for file in _existing(folder, _SUBSTITUTES):
            if not has_main_file:
                self._add_file(file, heading)
            elif self._is_new(file, self.reader.read(file)):
                advice = f"To add it, write @{file.relative_to(folder)} in that file."
                self.reader.note(file, f"was passed over, since its folder has an AGENTS.md or CLAUDE.md. {advice}")
        self._add_general_rules(folder, heading)
        for file in _existing(folder, _LOCAL_FILES):
            self._add_file(file, heading)

    def add_rules_for(self, folder: Path, paths: list[Path]) -> None:
        """Add those of `folder`'s rules whose globs match any of `paths`."""
        is_users_own = folder == home()
        base = self.reader.top if is_users_own else folder
        names = [path.relative_to(base).as_posix() for path in paths if path.is_relative_to(base) and path != base]
        for rule in _rules(self.reader, folder):
            if rule.covers_any(names):
                self._add(rule.path, rule.text, "For work on this file and its like, follow {}:", is_users_own)

    def _add_general_rules(self, folder: Path, heading: str) -> None:
        for rule in _rules(self.reader, folder):
            if not rule.globs:
                self._add(rule.path, rule.text, heading, is_users_own=folder == home())

    def _add_file(self, file: Path, heading: str, is_users_own: bool = False) -> bool:
        """Gives whether the file has any text."""
        text = self.reader.read(file, is_users_own)
        self._add(file, text, heading, is_users_own)
        return bool(text)

    def _add(self, file: Path, text: str, heading: str, is_users_own: bool) -> None:
        if not self._is_new(file, text):
            return
        self._taken.add(os.path.realpath(file))
        text = Importer(self.reader, is_users_own, self._taken).expanded(file, text)
        if not only_imports(text):
            self.files.append(InstructionFile(file, heading.format(self.reader.shown(file)), text))

    def _is_new(self, file: Path, text: str) -> bool:
        if not text or os.path.realpath(file) in self._taken:
            return False
        return not any(f"{earlier.text}\n\n".startswith(f"{text}\n\n") for earlier in self.files)


def standing(reader: AgentFiles, config_folder: Path) -> list[InstructionFile]:
    """The files for the system prompt. The most general comes first, so that the nearest has the last word."""
    gathering = _Gathering(reader)
    gathering.add_own(config_folder)
    for folder in reader.folders:
        gathering.add_folder(folder, "The project's {}:")
    return gathering.files


def nested(reader: AgentFiles, paths: Iterable[str], history: Sequence[Message]) -> list[InstructionFile]:
    """The subfolders' files and the rules that cover `paths`, unless the conversation has them already."""
    workspace = reader.door.workspace
    places: dict[Path, None] = {}  # Each path, and each subfolder on the way to it.
    for path in paths:
        try:
            name = Path(workspace.name(workspace.meant(path)))
        except Refusal:
            continue
        parts = name.parts
        is_in_added_folder = name.is_absolute()
        if not is_in_added_folder and _NOT_NESTED.isdisjoint(parts):
            places |= dict.fromkeys(workspace.root.joinpath(*parts[: end + 1]) for end in range(len(parts)))
    if not places:
        return []
    gathering = _Gathering(reader)
    for folder in (home(), *reader.folders):
        gathering.add_rules_for(folder, list(places))
    for folder in filter(os.path.isdir, places):
        gathering.add_folder(folder, "For work in its folder, follow {}:")
        gathering.add_rules_for(folder, list(places))
    return [file for file in gathering.files if not _holds(history, file.heading)]


def joined(reader: AgentFiles, files: Sequence[InstructionFile], budget: int) -> str:
    """The files under their headings, within `budget`."""
    texts = []
    for file, room in zip(files, shares([file.text for file in files], budget), strict=True):
        text = file.text[:room]
        if room < len(file.text):
            reader.note(
                file.path, "is too long for this window, so the model got only its start. Shorten it, or raise num_ctx."
            )
            whole_lines = text.rpartition("\n")[0] or text
            text = f"{whole_lines}\n(Read {reader.shown(file.path)} for the rest.)"
        texts.append(f"{file.heading}\n{text}")
    return "\n\n".join(texts)


def _holds(history: Sequence[Message], heading: str) -> bool:
    return any(heading in message.content or heading in message.attached for message in history)


def _existing(folder: Path, names: Iterable[str]) -> Iterator[Path]:
    """Those of the files `names` that `folder` has, in any letter case."""
    for name in names:
        path = folder / name
        yield from (entry for entry in named(path.parent, path.name) if not os.path.isdir(entry))  # noqa: PTH112


def _rules(reader: AgentFiles, folder: Path) -> Iterator[_Rule]:
    for kind in _RULE_KINDS:
        for file in files_below(folder / kind.folder, (".md", ".mdc")):
            document = Document.parse(reader.read(file, is_users_own=folder == home()))
            globs = document.items(kind.globs_field)
            if document.is_on(kind.always_field) or any(glob in _EVERY_PATH for glob in globs):
                yield _Rule(file, document.body, [])
            elif globs or not kind.always_field:
                yield _Rule(file, document.body, globs)
            elif document.body:
                reader.note(file, "was passed over, since it names no paths. Give it `globs`, or `alwaysApply: true`.")
