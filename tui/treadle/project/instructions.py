"""`AGENTS.md` and `CLAUDE.md`: the user's own, the repository's, and those of folders further down.

The *standing* files go into the system prompt: the user's own, and one for each folder from the repository's root down
to the start folder. A *nested* file is in a subfolder. It is added at the end of the conversation when a file in that
folder is first used, so that the server's cache of the prompt stays good.
"""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from treadle.errors import Refusal
from treadle.messages import Message
from treadle.project.agent_files import AgentFiles, home, named
from treadle.workspace.generated import GENERATED

MOST_IMPORTS = 20

# An installed package's instructions are for its own developers, and those in .claude are for the folder above.
_NOT_NESTED = GENERATED | {".claude"}
_IMPORT = re.compile(r"^@(\S+\.(?:md|txt))[ \t]*$", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class InstructionFile:
    path: Path
    heading: str
    text: str


def standing(reader: AgentFiles, config_folder: Path) -> list[InstructionFile]:
    """The files for the system prompt. The most general comes first, so that the nearest has the last word."""
    own = [
        *named(config_folder, "AGENTS.md"),
        *named(home() / ".agents", "AGENTS.md"),
        *named(home() / ".claude", "CLAUDE.md"),
    ]
    found = [_first(reader, own, "The user's own {}:", is_users_own=True)]
    found += [_first(reader, _candidates(folder), "The project's {}:") for folder in reader.folders]
    # A file that is linked from two places counts once.
    by_real_path = {os.path.realpath(file.path): file for file in found if file}
    return list(by_real_path.values())


def nested(reader: AgentFiles, paths: Iterable[str], history: Sequence[Message]) -> list[InstructionFile]:
    """The files of the subfolders that hold `paths`, unless the conversation has them already."""
    workspace = reader.door.workspace
    folders: dict[Path, None] = {}
    for path in paths:
        try:
            parts = Path(workspace.name(workspace.meant(path))).parts
        except Refusal:
            continue
        if _NOT_NESTED.isdisjoint(parts):
            folders |= dict.fromkeys(workspace.root.joinpath(*parts[: end + 1]) for end in range(len(parts)))
    files = []
    for folder in folders:
        file = _first(reader, _candidates(folder), "For work in its folder, follow {}:")
        if file and not any(_holds(message, file.heading) for message in history):
            files.append(file)
    return files


def joined(reader: AgentFiles, files: Sequence[InstructionFile], budget: int) -> str:
    """The files under their headings, within `budget`. What short files leave of their share goes to the long ones."""
    texts = {}
    for done, file in enumerate(sorted(files, key=lambda file: len(file.text))):
        share = max(budget, 0) // (len(files) - done)
        text = file.text[:share]
        budget -= len(text)
        if len(text) < len(file.text):
            reader.note(
                file.path, "is too long for this window, so the model got only its start. Shorten it, or raise num_ctx."
            )
            whole_lines = text.rpartition("\n")[0] or text
            text = f"{whole_lines}\n(Read {reader.shown(file.path)} for the rest.)"
        texts[file] = f"{file.heading}\n{text}"
    return "\n\n".join(texts[file] for file in files)


def _holds(message: Message, heading: str) -> bool:
    return heading in message.content or heading in message.attached


def _candidates(folder: Path) -> list[Path]:
    """The files that may hold a folder's instructions, in order of preference."""
    files = [*named(folder, "AGENTS.md"), *named(folder, "CLAUDE.md")]
    # The one in the home folder is the user's own.
    if folder != home():
        files += named(folder / ".claude", "CLAUDE.md")
    return files


def _first(reader: AgentFiles, files: list[Path], heading: str, is_users_own: bool = False) -> InstructionFile | None:
    """The first of `files` that has any text. Its path goes where `heading` has `{}`."""
    for file in files:
        if text := _with_imports(reader, file, is_users_own, {os.path.realpath(file)}):
            return InstructionFile(file, heading.format(reader.shown(file)), text)
    return None


def _with_imports(reader: AgentFiles, file: Path, is_users_own: bool, taken: set[str]) -> str:
    """The file's text, in which a line that is only `@other.md` stands for that file's, as it does for Claude Code.

    `taken` holds the real paths of the files that are in already.
    """

    def imported(line: re.Match[str]) -> str:
        other = Path(os.path.normpath(file.parent / os.path.expanduser(line[1])))  # noqa: PTH111 - never raises
        if not os.path.isfile(other):  # noqa: PTH113 - never raises
            return line[0]
        real_path = os.path.realpath(other)
        if real_path in taken or len(taken) > MOST_IMPORTS:
            return line[0]
        taken.add(real_path)
        return _with_imports(reader, other, is_users_own, taken) or line[0]

    return _IMPORT.sub(imported, reader.read(file, is_users_own))
