"""Skills and commands, which together are called recipes.

Both are Markdown with a description, and neither runs anything. A skill is `skills/NAME/SKILL.md`, which the
model may load. A command is `commands/NAME.md`, which the user sends as `/NAME`. They are looked for under `.agents`
and `.claude`, from the start folder up to the repository's root and then in the home folder. The nearest wins.
"""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from treadle.project.agent_files import AgentFiles, entries, files_below, home, named, shares
from treadle.project.markdown import Document
from treadle.project.placeholders import Template

MOST_RECIPES = 500

_LONGEST_DESCRIPTION = 1024
_LONGEST_FIRST_LINE = 300
# Claude Code runs what is written !`like this`, or in a block that opens with ```!, and puts the output in its place.
_INLINE_COMMAND = re.compile(r"(?<!\S)!`([^`\n]+)`|^```!\n(.+?)\n```", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True, slots=True)
class Recipe:
    path: str
    description: str
    template: Template
    for_model: bool
    """False if only the user may call for it."""
    folder: Path | None
    """The folder of a skill's own files. None for a command."""
    inline_commands: tuple[str, ...]
    """The shell commands whose output the file expects to have in its text."""


class _RecipeFile(NamedTuple):
    title: str
    path: Path
    is_users_own: bool
    is_skill: bool


def skills(reader: AgentFiles) -> dict[str, Recipe]:
    return _read(reader, _skill_files(reader))


def commands(reader: AgentFiles) -> dict[str, Recipe]:
    """The commands by name. One in a subfolder is called `folder:name`."""
    return _read(reader, _command_files(reader))


def catalogue(found: Mapping[str, Recipe], budget: int) -> str:
    """Every name, with as much of each description as fits."""
    names = sorted(found)
    descriptions = [found[name].description for name in names]
    for_names = sum(len(f"- {name}: \n") for name in names)
    rooms = shares(descriptions, budget - for_names)
    rows = [f"- {name}: {text[:room]}" for name, text, room in zip(names, descriptions, rooms, strict=True)]
    return "\n".join(row.rstrip(": ") for row in rows)


def _skill_files(reader: AgentFiles) -> Iterator[_RecipeFile]:
    for place, is_users_own in _places(reader, "skills"):
        for folder in entries(place):
            for file in named(folder, "SKILL.md"):
                yield _RecipeFile(folder.name, file, is_users_own, is_skill=True)


def _command_files(reader: AgentFiles) -> Iterator[_RecipeFile]:
    for place, is_users_own in _places(reader, "commands"):
        for file in files_below(place, (".md",)):
            title = ":".join(file.relative_to(place).with_suffix("").parts)
            yield _RecipeFile(title, file, is_users_own, is_skill=False)


def _places(reader: AgentFiles, kind: str) -> Iterator[tuple[Path, bool]]:
    """The folders that may hold this kind of recipe, the nearest first, each with whether it is the user's own."""
    for folder in dict.fromkeys((*reversed(reader.folders), home())):
        for hidden in (".agents", ".claude"):
            yield folder / hidden / kind, folder == home()


def _read(reader: AgentFiles, files: Iterator[_RecipeFile]) -> dict[str, Recipe]:
    """The recipes by name. Of two with one name, the first that has any text is kept."""
    found: dict[str, Recipe] = {}
    for count, file in enumerate(files):
        if count == MOST_RECIPES:
            reader.note(file.path, f"and those after it were left out, since treadle reads only {MOST_RECIPES}.")
            break
        name = "-".join(file.title.lower().split())
        if name in found:
            continue
        if text := reader.read(file.path, file.is_users_own):
            found[name] = _recipe(reader, file, Document.parse(text))
    return found


def _recipe(reader: AgentFiles, file: _RecipeFile, document: Document) -> Recipe:
    first_line = document.body.partition("\n")[0].lstrip("# ")
    description = document.text("description")[:_LONGEST_DESCRIPTION] or first_line[:_LONGEST_FIRST_LINE]
    body = document.body or description
    body = body.replace("${CLAUDE_SKILL_DIR}", str(file.path.parent))
    body = body.replace("${CLAUDE_PROJECT_DIR}", str(reader.top))
    names = tuple(" ".join(document.items("arguments")).split())
    expects_arguments = not file.is_skill or bool(names) or "argument-hint" in document.fields
    return Recipe(
        reader.shown(file.path),
        description,
        Template(_INLINE_COMMAND.sub(r"(run `\1\2` to see this)", body), expects_arguments, names),
        for_model=not document.is_on("disable-model-invocation"),
        folder=_own_folder(reader, file),
        inline_commands=tuple(span or block for span, block in _INLINE_COMMAND.findall(body)),
    )


def _own_folder(reader: AgentFiles, file: _RecipeFile) -> Path | None:
    """A skill's folder, unless it is a link that would open up the home folder or lead out of the repository."""
    if not file.is_skill:
        return None
    real = Path(os.path.realpath(file.path.parent))
    holds_home = Path(os.path.realpath(home())).is_relative_to(real)
    leaves_repository = not file.is_users_own and not real.is_relative_to(reader.top)
    if holds_home or leaves_repository:
        return None
    return file.path.parent
