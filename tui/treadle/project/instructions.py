"""`AGENTS.md` and `CLAUDE.md`: the user's own, the repository's, and those of folders further down."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from treadle.errors import Refusal
from treadle.messages import Message
from treadle.project.agent_files import AgentFiles, home, named
from treadle.workspace.walk import NOISE

MOST_IMPORTS = 20

# An installed package's instructions are for its own developers, and those in .claude are for the folder above.
_NOT_NESTED = NOISE | {"site-packages", ".claude"}
_IMPORT = re.compile(r"^@(\S+\.(?:md|txt))[ \t]*$", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class InstructionFile:
    path: Path
    heading: str
    text: str


def standing(reader: AgentFiles, config_folder: Path) -> list[InstructionFile]:
    """The most general first, so that the nearest has the last word."""
    own = [
        *named(config_folder, "AGENTS.md"),
        *named(home() / ".agents", "AGENTS.md"),
        *named(home() / ".claude", "CLAUDE.md"),
    ]
    found = [_first(reader, own, "The user's own {}:", users=True)]
    found += [_first(reader, _candidates(folder), "The project's {}:") for folder in reader.folders]
    return list({os.path.realpath(file.path): file for file in found if file}.values())


def nested(reader: AgentFiles, paths: Iterable[str], history: Sequence[Message]) -> list[InstructionFile]:
    """For the folders below the start folder that hold `paths`, unless the conversation has them already."""
    workspace = reader.door.workspace
    folders: dict[Path, None] = {}
    for path in paths:
        try:
            parts = Path(workspace.name(workspace.meant(path))).parts
        except Refusal:
            continue
        if _NOT_NESTED.isdisjoint(parts):
            folders |= dict.fromkeys(workspace.root.joinpath(*parts[: end + 1]) for end in range(len(parts)))
    found = (_first(reader, _candidates(folder), "For work in its folder, follow {}:") for folder in folders)
    return [file for file in found if file and not any(_holds(message, file.heading) for message in history)]


def joined(reader: AgentFiles, files: Sequence[InstructionFile], budget: int) -> str:
    """What short files leave of their share of `budget` goes to the long ones."""
    texts = {}
    for done, file in enumerate(sorted(files, key=lambda file: len(file.text))):
        text = file.text[: max(budget, 0) // (len(files) - done)]
        budget -= len(text)
        if len(text) < len(file.text):
            reader.note(
                file.path, "is too long for this window, so the model got only its start. Shorten it, or raise num_ctx."
            )
            text = (text.rpartition("\n")[0] or text) + f"\n(Read {reader.shown(file.path)} for the rest.)"
        texts[file] = f"{file.heading}\n{text}"
    return "\n\n".join(texts[file] for file in files)


def _holds(message: Message, heading: str) -> bool:
    return heading in message.content or heading in message.attached


def _candidates(folder: Path) -> list[Path]:
    # The one in the home folder is the user's own.
    hidden = named(folder / ".claude", "CLAUDE.md") if folder != home() else []
    return [*named(folder, "AGENTS.md"), *named(folder, "CLAUDE.md"), *hidden]


def _first(reader: AgentFiles, files: list[Path], heading: str, users: bool = False) -> InstructionFile | None:
    for file in files:
        if text := _with_imports(reader, file, users, {os.path.realpath(file)}):
            return InstructionFile(file, heading.format(reader.shown(file)), text)
    return None


def _with_imports(reader: AgentFiles, file: Path, users: bool, taken: set[str]) -> str:
    """A line that is only `@other.md` stands for that file's text, as it does for Claude Code."""

    def imported(line: re.Match[str]) -> str:
        other = Path(os.path.normpath(file.parent / os.path.expanduser(line[1])))  # noqa: PTH111 - never raises
        if not os.path.isfile(other) or (real := os.path.realpath(other)) in taken or len(taken) > MOST_IMPORTS:  # noqa: PTH113
            return line[0]
        taken.add(real)
        return _with_imports(reader, other, users, taken) or line[0]

    return _IMPORT.sub(imported, reader.read(file, users))
