"""Finds the uses of a definition by scope, and checks that they can all take a new name."""

from collections.abc import Callable, Iterable
from pathlib import Path

from treadle.code.languages import language_of
from treadle.code.rename.collisions import check_collisions, check_name
from treadle.code.rename.exports import EXPORT_OBJECTS, exported_uses
from treadle.code.rename.members import member_uses
from treadle.code.rename.names import SourceFile
from treadle.code.rename.python import python_uses
from treadle.code.rename.sources import Found, Sources, Target, Use
from treadle.code.rename.toplevel import top_level_uses
from treadle.counting import listed
from treadle.errors import Refusal

MAX_USES = 5000


def uses_to_rename(
    root: Path, paths: Iterable[str], read: Callable[[str], str | None], path: str, name: str, new_name: str
) -> list[Use]:
    """The uses among `paths` of the definition `name` in `path`, which is `total` or `Cart.total`.

    The definition's own name is among them. Raises `Refusal` if the rename would break the code.
    """
    language = language_of(path)
    if language is None:
        raise Refusal(f"{path} is not in a language whose names can be followed. Edit its text instead.")
    sources = Sources(language.scoping.family, [path, *paths], read)
    file = sources.file(path)
    assert file
    target, *namesakes = _targets(file, name)
    check_name(target, new_name)
    if sum(len(each.names(target.name)) for each in sources.holding(target.name)) > MAX_USES:
        raise Refusal(f"{target.name} stands in over {MAX_USES:,} places, too many to follow.")
    found = _search(root, sources, target, new_name)
    renamed = {use.name.defined for use in found.uses if use.name.file is file and not use.doubt}
    if any(each.definition not in renamed for each in namesakes):
        names = dict.fromkeys(each.definition.name for each in (target, *namesakes))
        raise Refusal(f"{path} has {listed(list(names), 6)}. Name the one that is meant in full.")
    if target.definition not in renamed:
        raise Refusal(f"The uses of {name} in {path} cannot be followed. Edit the text instead.")
    check_collisions(target, new_name, found)
    return found.uses


def _targets(file: SourceFile, name: str) -> list[Target]:
    """The definition with exactly this name, or else the members that end in it."""
    name = name.replace("::", ".")
    found = [each for each in file.definitions if each.name == name][:1]
    if not found:
        found = [each for each in file.definitions if each.name.endswith(f".{name}")]
    if not found:
        raise Refusal(
            f"{file.path} does not define {name} at its top level or in a class. "
            "Give the file that does, or edit the text to rename a local variable."
        )
    return [Target(file, each) for each in found]


def _search(root: Path, sources: Sources, target: Target, new_name: str) -> Found:
    reach, owner = target.file.scoping.reach, target.definition.owner
    if reach == "jedi":
        return python_uses(root, sources, target)
    if reach == "exports" and owner in ("", *EXPORT_OBJECTS):
        return exported_uses(sources, target)
    if owner:
        return member_uses(sources, target)
    return top_level_uses(sources, target, new_name)
