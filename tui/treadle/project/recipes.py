"""Skills and commands, which together are called recipes.

Both are Markdown with a description, and neither runs or allows anything. A skill is `skills/NAME/SKILL.md`, which the
model may load. A command is `commands/NAME.md`, which the user sends as `/NAME`. They are looked for under `.agents`
and `.claude`, from the start folder up to the repository's root and then in the home folder. The nearest wins.
"""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from treadle.project.agent_files import AgentFiles, entries, home, named

MOST_RECIPES = 500

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
# Not a YAML parser, which would refuse the many real descriptions that hold a colon without quotes.
_FIELD = re.compile(r"^([\w-]+)[ \t]*:[ \t]*(?:[>|][-+]?[ \t]*$)?(.*(?:\n+[ \t].*)*)", re.MULTILINE)
_QUOTED = re.compile(r"""(["'])(.*)\1""")
_PLACEHOLDER = re.compile(r"\$ARGUMENTS\b|\$([1-9])(?!\w|[.,]\d)")
_LONGEST_DESCRIPTION = 300


@dataclass(frozen=True, slots=True)
class Recipe:
    path: str
    description: str
    body: str
    for_model: bool = True
    """False if only the user may call for it."""

    def filled(self, arguments: str) -> str:
        """The body, with `arguments` for `$ARGUMENTS` and its words for `$1` to `$9`, or else after it."""
        try:
            words = shlex.split(arguments)
        except ValueError:
            words = arguments.split()
        placed = False

        def value(placeholder: re.Match[str]) -> str:
            nonlocal placed
            if not placeholder[1]:
                placed = True
                return arguments
            number = int(placeholder[1])
            if number > len(words):
                return placeholder[0]
            placed = True
            return words[number - 1]

        text = _PLACEHOLDER.sub(value, self.body)
        if placed:
            return text
        return f"{text}\n\n{arguments}".strip()


class _RecipeFile(NamedTuple):
    title: str
    path: Path
    is_users_own: bool


def skills(reader: AgentFiles) -> dict[str, Recipe]:
    return _read(reader, _skill_files(reader))


def commands(reader: AgentFiles) -> dict[str, Recipe]:
    """The commands by name. One in a subfolder is called `folder:name`."""
    return _read(reader, _command_files(reader))


def catalogue(found: Mapping[str, Recipe], budget: int) -> str:
    """Every name, with as much of each description as fits."""
    if not found:
        return ""
    for_names = sum(len(f"- {name}: \n") for name in found)
    for_descriptions = max(budget - for_names, 0)
    room = min(for_descriptions // len(found), _LONGEST_DESCRIPTION)
    rows = [f"- {name}: {recipe.description[:room]}" for name, recipe in sorted(found.items())]
    return "\n".join(row.rstrip(": ") for row in rows)


def _skill_files(reader: AgentFiles) -> Iterator[_RecipeFile]:
    for place, is_users_own in _places(reader, "skills"):
        for folder in entries(place):
            for file in named(folder, "SKILL.md"):
                yield _RecipeFile(folder.name, file, is_users_own)


def _command_files(reader: AgentFiles) -> Iterator[_RecipeFile]:
    for place, is_users_own in _places(reader, "commands"):
        for entry in entries(place):
            for file in (entry, *entries(entry)):
                if file.suffix.lower() == ".md" and not file.name.startswith("."):
                    title = ":".join(file.relative_to(place).with_suffix("").parts)
                    yield _RecipeFile(title, file, is_users_own)


def _places(reader: AgentFiles, kind: str) -> Iterator[tuple[Path, bool]]:
    """The folders that may hold this kind of recipe, the nearest first, each with whether it is the user's own."""
    for folder in dict.fromkeys((*reversed(reader.folders), home())):
        for hidden in (".agents", ".claude"):
            yield folder / hidden / kind, folder == home()


def _read(reader: AgentFiles, files: Iterator[_RecipeFile]) -> dict[str, Recipe]:
    """The recipes by name. Of two with one name, the first that has any text is kept."""
    found: dict[str, Recipe] = {}
    for file in islice(files, MOST_RECIPES):
        name = "-".join(file.title.lower().split())
        if name in found:
            continue
        if text := reader.read(file.path, file.is_users_own):
            found[name] = _parse(reader.shown(file.path), text)
    return found


def _parse(path: str, text: str) -> Recipe:
    fields = {}
    body = text
    if front := _FRONT_MATTER.match(text):
        fields = {key.lower(): _scalar(value) for key, value in _FIELD.findall(front[1])}
        body = text[front.end() :].strip()
    first_line = body.partition("\n")[0].lstrip("# ")
    description = fields.get("description") or first_line
    for_model = fields.get("disable-model-invocation", "").lower() != "true"
    return Recipe(path, description[:_LONGEST_DESCRIPTION], body or description, for_model)


def _scalar(value: str) -> str:
    """A YAML value on one line, without its quotes."""
    text = " ".join(value.split())
    quoted = _QUOTED.fullmatch(text)
    if not quoted:
        return text
    quote, inside = quoted.groups()
    if quote == "'":
        return inside.replace("''", "'")
    return inside.replace('\\"', '"')
