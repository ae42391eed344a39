"""Skills and commands. Both are Markdown with a description, and neither runs or allows anything."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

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

    def filled(self, arguments: str) -> str:
        """With `$ARGUMENTS`, and `$1` to `$9` for its words. A body that has no place for them gets them at the end."""
        try:
            words = shlex.split(arguments)
        except ValueError:
            words = arguments.split()
        placed = False

        def value(placeholder: re.Match[str]) -> str:
            nonlocal placed
            if placeholder[1] and int(placeholder[1]) > len(words):
                return placeholder[0]
            placed = True
            return words[int(placeholder[1]) - 1] if placeholder[1] else arguments

        text = _PLACEHOLDER.sub(value, self.body)
        return text if placed else f"{text}\n\n{arguments}".strip()


def skills(reader: AgentFiles) -> dict[str, Recipe]:
    files = (
        (folder.name, file, users)
        for place, users in _places(reader, "skills")
        for folder in entries(place)
        for file in named(folder, "SKILL.md")
    )
    return _read(reader, files)


def commands(reader: AgentFiles) -> dict[str, Recipe]:
    """One in a folder of its own is called `folder:name`."""
    files = (
        (":".join(file.relative_to(place).with_suffix("").parts), file, users)
        for place, users in _places(reader, "commands")
        for entry in entries(place)
        for file in (entry, *entries(entry))
        if file.suffix.lower() == ".md" and not file.name.startswith(".")
    )
    return _read(reader, files)


def catalogue(found: Mapping[str, Recipe], budget: int) -> str:
    """Every name, with as much of each description as fits."""
    room = min(max(budget - sum(len(name) + 5 for name in found), 0) // max(len(found), 1), _LONGEST_DESCRIPTION)
    return "\n".join(f"- {name}: {recipe.description[:room]}".rstrip(": ") for name, recipe in sorted(found.items()))


def _places(reader: AgentFiles, kind: str) -> Iterator[tuple[Path, bool]]:
    """The nearest first, each with whether it is the user's own."""
    for folder in dict.fromkeys((*reversed(reader.folders), home())):
        for maker in (".agents", ".claude"):
            yield folder / maker / kind, folder == home()


def _read(reader: AgentFiles, files: Iterator[tuple[str, Path, bool]]) -> dict[str, Recipe]:
    found: dict[str, Recipe] = {}
    for title, file, users in islice(files, MOST_RECIPES):
        if (name := "-".join(title.lower().split())) not in found and (text := reader.read(file, users)):
            front = _FRONT_MATTER.match(text)
            fields = {key.lower(): _scalar(value) for key, value in _FIELD.findall(front[1] if front else "")}
            body = text[front.end() :].strip() if front else text
            description = fields.get("description") or body.partition("\n")[0].lstrip("# ")
            for_model = fields.get("disable-model-invocation", "").lower() != "true"
            found[name] = Recipe(reader.shown(file), description[:_LONGEST_DESCRIPTION], body or description, for_model)
    return found


def _scalar(value: str) -> str:
    text = " ".join(value.split())
    if quoted := _QUOTED.fullmatch(text):
        return quoted[2].replace("''", "'") if quoted[1] == "'" else quoted[2].replace('\\"', '"')
    return text
