"""`rename_symbol`: a definition and its uses, in one call and one review."""

import asyncio

from msgspec import Struct

from treadle.changes.changeset import ChangeSet
from treadle.messages import Spellings
from treadle.tools.base import Caption, Scope
from treadle.tools.typed import PATH_SPELLINGS, typed_tool
from treadle.tools.write import path_in


class RenameArguments(Struct):
    path: str
    name: str
    new_name: str


def _rename(arguments: RenameArguments, scope: Scope) -> ChangeSet:
    from treadle.changes.renaming import renamed

    path = scope.workspace.name(path_in(arguments.path, scope))
    scope.door.read(scope.staging.source_of(path))
    # A model that names `Cart.total` may well give `Cart.amount` as the new name.
    new_name = arguments.new_name.removeprefix(arguments.name.rpartition(".")[0] + ".")
    changes = renamed(scope.staging, path, arguments.name, new_name)
    for edit in changes:
        scope.door.read(scope.staging.source_of(edit.path))
    return changes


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
