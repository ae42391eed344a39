"""`rename_symbol`: a definition and its uses, in one call and one review."""

import asyncio

from msgspec import Struct

from treadle.changes.changeset import ChangeSet
from treadle.messages import Spellings
from treadle.tools import reports
from treadle.tools.base import Caption, Result, Scope
from treadle.tools.typed import PATH_SPELLINGS, typed_tool
from treadle.tools.write import path_in, staged


class RenameArguments(Struct):
    path: str
    name: str
    new_name: str


def _rename(arguments: RenameArguments, scope: Scope) -> ChangeSet | Result:
    from treadle.changes.renaming import renamed

    path = scope.workspace.name(path_in(arguments.path, scope))
    text = scope.workspace.decode(path, staged(path, scope) or b"")
    # A model that names `Cart.total` may well give `Cart.amount` as the new name.
    new_name = arguments.new_name.removeprefix(arguments.name.rpartition(".")[0] + ".")
    if _is_renamed_already(text, arguments.name, new_name):
        return reports.no_change(f"{path} already has {new_name} and no {arguments.name}, so nothing changed.")
    changes = renamed(scope.staging, path, arguments.name, new_name)
    for edit in changes:
        scope.door.read(scope.staging.source_of(edit.path))
    return changes


def _is_renamed_already(text: str, name: str, new_name: str) -> bool:
    """A model may send the same rename once for each file, and then the first call has done them all."""
    from treadle.code.rename.sources import word

    own_name = name.rpartition(".")[2]
    return bool(word(new_name).search(text)) and not word(own_name).search(text)


RENAME_SYMBOL = typed_tool(
    "rename_symbol",
    "Rename a definition and all its uses.",
    RenameArguments,
    lambda arguments, scope: asyncio.to_thread(_rename, arguments, scope),
    kind="edit",
    caption=Caption("rename", lambda arguments: f"{arguments.get('name')} → {arguments.get('new_name')}"),
    spellings=Spellings(
        "rename_identifier rename_definition",
        {"path": PATH_SPELLINGS, "name": "symbol symbol_name old_name old", "new_name": "new to new_symbol"},
    ),
)
