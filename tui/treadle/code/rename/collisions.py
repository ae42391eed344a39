"""Why a new name cannot be had: it is no name, or it would hide or be hidden by another."""

import keyword
from pathlib import PurePosixPath

from treadle.code.rename.names import Name
from treadle.code.rename.sources import Found, Target
from treadle.errors import Refusal


def check_name(target: Target, new: str) -> None:
    language, definition = target.file.language, target.definition
    is_reserved = language.checker == "ast" and keyword.iskeyword(new)
    if is_reserved or not new.replace("$", "_").rstrip("?!").isidentifier():
        raise Refusal(f"{new!r} cannot be a name in {language.name}. Choose another.")
    if new == target.name:
        raise Refusal(f"{definition.name} has that name already.")
    # Where `new` makes an object, it does so by custom only.
    constructors = {definition.owner, *language.constructors.split()} - {"new"}
    if definition.owner and target.name in constructors:
        raise Refusal(f"{definition.name} is a constructor, so it must keep its name.")
    place = PurePosixPath(target.file.path)
    if language.scoping.names_file and definition.name == place.stem and "public" in definition.signature:
        raise Refusal(f"{place} must have the name of its class. Move it to {place.with_stem(new)} first.")


def check_collisions(target: Target, new: str, found: Found) -> None:
    def refuse(cause: str) -> Refusal:
        return Refusal(f"{target.definition.name} cannot be renamed to {new}: {cause}. Choose another name.")

    for sibling, path in found.siblings:
        if sibling.rpartition(".")[2] == new:
            raise refuse(f"{path} has {sibling} already")
    folder = PurePosixPath(target.file.path).parent
    for use in found.uses:
        name = use.name
        is_elsewhere = PurePosixPath(name.file.path).parent != folder
        if name.file.scoping.capital_exports and is_elsewhere and not use.doubt and not new[0].isupper():
            raise refuse(f"{name.file.path} could not use it without a capital letter")
        if other := _rival(name, new, is_member=bool(target.definition.owner)):
            raise refuse(f"line {other.row + 1} of {other.file.path} has another {new}")


def _rival(name: Name, new: str, is_member: bool) -> Name | None:
    """A place of the new name that would hide this use, or that would come to mean it."""
    is_aliased = name.inside("aliased_import") or name.parent.child_by_field_name("alias")
    if not name.is_bare or is_aliased:
        return None
    if local := name.local(new):
        return local
    scoping = name.file.scoping
    if is_member and not scoping.bare_members:
        return None
    for other in name.file.names(new):
        if not other.is_free or _is_part_of_path(other):
            continue
        if is_member and other.owner != name.owner:
            continue
        if is_member or not (other.defined and other.defined.owner):
            return other
    return None


def _is_part_of_path(name: Name) -> bool:
    """Whether an import spells it out and does not declare it, as with both names in `from a import b as c`."""
    if name.parent.child_by_field_name("alias") not in (None, name.node):
        return True
    return name.inside("import_from_statement") is not None and name.binder is None
