"""The uses of a top-level name in languages whose imports are not followed.

A free name is taken for the target where nothing else can be meant: the file has no definition of that name, it does
not import the name from elsewhere, and the language lets it see the target. The rest is doubted.
"""

import re
from pathlib import PurePosixPath

from treadle.code.definition import Definition
from treadle.code.grammars import source
from treadle.code.rename.names import Name, SourceFile
from treadle.code.rename.sources import Found, Sources, Target, Use, unknown_receiver

_OWN_PACKAGE = ("crate", "super", "self")
_LIBRARIES = ("std", "core", "java", "javax", "System")


def top_level_uses(sources: Sources, target: Target, new_name: str) -> Found:
    files = sources.holding(target.name)
    rivals = [file.path for file in files if _sees(file, target) and _has_rival(file, target)]
    found = Found()
    for file in files:
        for name in file.names(target.name):
            if use := _use(name, target, rivals):
                found.uses.append(use)
        found.uses += _unparsed_uses(file, target)
    for file in sources.holding(new_name):
        if _sees(file, target):
            found.siblings += [(each.name, file.path) for each in file.definitions if not each.owner]
    return found


def _sees(file: SourceFile, target: Target) -> bool:
    """Whether a file can use the target with no import."""
    reach = file.scoping.reach
    if reach == "folder":
        return PurePosixPath(file.path).parent == PurePosixPath(target.file.path).parent
    return reach == "program" or file is target.file


def _has_rival(file: SourceFile, target: Target) -> bool:
    """Whether another file has a definition of its own by the target's name."""
    if file is target.file:
        return False
    namesakes = [each for each in file.definitions if each.name == target.name]
    if _only_declares(target.definition):
        return False
    return any(not _only_declares(each) and not each.signature.startswith("impl") for each in namesakes)


def _only_declares(definition: Definition) -> bool:
    is_prototype = definition.kind == "function" and definition.signature.endswith(";")
    return is_prototype or definition.signature.startswith("extern ")


def _use(name: Name, target: Target, rivals: list[str]) -> Use | None:
    if name.receiver is not None:
        return _qualified_use(name, target)
    if not name.is_free or _is_member(name, target) or _has_rival(name.file, target):
        return None
    if name.node.type == "word" and name.parent.type not in ("command_name", "function_definition"):
        return Use(name, unknown_receiver(name, target))
    if name.file is target.file:
        return Use(name)
    imports = [each.inside(name.file.language.imports) for each in name.file.names(name.text)]
    if statement := next(filter(None, imports), None):
        return _use_through(name, source(statement).replace(name.text, ""), target)
    if not _sees(name.file, target):
        return _use_through_star(name, target)
    if rivals:
        return Use(name, f"{rivals[0]} has a {name.text} too, and it is not known which is meant.")
    return Use(name)


def _is_member(name: Name, target: Target) -> bool:
    """Whether a bare name declares or means a member of the class around it. A constructor has its class's name."""
    if name.owner == target.name:
        return False
    if name.defined:
        return bool(name.defined.owner)
    namesakes = [each for each in name.file.definitions if each.own_name == name.text and each.owner]
    return name.file.scoping.bare_members and any(each.owner.rpartition(".")[2] == name.owner for each in namesakes)


def _qualified_use(name: Name, target: Target) -> Use | None:
    assert name.receiver
    written = source(name.receiver)
    if name.file.scoping.reach == "folder":
        is_package = written == PurePosixPath(target.file.path).parent.name and not name.local(written)
        return Use(name) if is_package and not _sees(name.file, target) else None
    if not name.is_qualified:
        return None
    if name.defined and name.defined.owner and name.owner != target.name:
        return None
    if written == target.name:
        return Use(name)
    return _use_through(name, written, target)


def _use_through(name: Name, path: str, target: Target) -> Use | None:
    """For a name that comes by a path, such as `crate::cart` or `import com.shop`."""
    words = re.findall(r"\w+", path)
    if any(each in _LIBRARIES for each in words[:2]):
        return None
    place = PurePosixPath(target.file.path)
    homes = {place.stem}
    if name.file.scoping.reach != "paths" or place.stem == "mod":
        homes.add(place.parent.name)
    homes.update(re.findall(r"\bnamespace\s+(?:[\w.\\]*[.\\])?(\w+)", target.file.text))
    is_own_module = name.file is target.file and any(each in _OWN_PACKAGE for each in words)
    if is_own_module or homes.intersection(words):
        return Use(name)
    return Use(name, unknown_receiver(name, target))


def _use_through_star(name: Name, target: Target) -> Use | None:
    starred = re.search(r"^\s*(?:pub )?use (.*)\*|^\s*(?:import )?\. \"(.*)", name.file.text, re.MULTILINE)
    if starred is None:
        return None
    return _use_through(name, starred[0], target)


def _unparsed_uses(file: SourceFile, target: Target) -> list[Use]:
    """The name in the body of a macro, or as a symbol."""
    unparsed = [each for each in file.words(target.name) if each.node.type in ("preproc_arg", "simple_symbol")]
    return [Use(each, unknown_receiver(each, target)) for each in unparsed]
