"""`find_code`: definitions from the index, by name or by what they do."""

import asyncio

from msgspec import Struct

from treadle.code.index import Index
from treadle.code.ranking import Hit
from treadle.counting import counted
from treadle.errors import Refusal
from treadle.messages import Spellings
from treadle.tools.base import Caption, Result, Scope, Tool
from treadle.tools.typed import typed_tool
from treadle.workspace.text import split_lines

LISTED = 12
SHOWN_LINES = 80
_LONGEST_SIGNATURE = 120


class FindArguments(Struct):
    query: str


def find_tool(index: Index) -> Tool:
    async def find_code(arguments: FindArguments, scope: Scope) -> Result:
        return await asyncio.to_thread(_found, index, arguments.query, scope)

    return typed_tool(
        "find_code",
        "Find definitions by name or by what they do.",
        FindArguments,
        find_code,
        kind="search",
        caption=Caption("find", "query"),
        spellings=Spellings(
            "codebase_search semantic_search code_search find_symbol find_definition search_symbols",
            {"query": "name symbol symbol_name search text pattern description"},
        ),
    )


def _found(index: Index, query: str, scope: Scope) -> Result:
    """Lists the hits, and shows the best one if it is short, which often spares a call to read it.

    Definitions that have exactly the name asked for stand alone.
    """
    rows: list[str] = []
    best = ""
    room = scope.budget
    hits = index.search(query, LISTED)
    exact = [hit for hit in hits if _is_named(hit, query.strip())]
    for hit in exact or hits:
        try:
            data = scope.door.read(hit.path)
        except Refusal:
            continue
        row = f"{hit.path}:{hit.start_line}-{hit.end_line} {_described(hit)}"
        if data is None or (rows and len(row) >= room):
            continue
        room -= len(row) + 1
        if not rows and hit.end_line - hit.start_line < SHOWN_LINES:
            text = _quoted(hit, scope.workspace.decode(hit.path, data))
            if len(text) < room // 2:
                best = text
                room -= len(text)
                scope.door.saw(hit.path, data, whole=False)
        rows.append(row)
    if not rows:
        return Result("Nothing matches. Try words that the code itself would use, or search_files.", "no definitions")
    return Result("\n".join(rows) + best, counted(len(rows), "definition"))


def _is_named(hit: Hit, name: str) -> bool:
    return hit.kind != "block" and name in (hit.name, hit.name.rpartition(".")[2])


def _quoted(hit: Hit, file_text: str) -> str:
    lines = split_lines(file_text)[hit.start_line - 1 : hit.end_line]
    code = "".join(lines).rstrip().replace("\r\n", "\n")
    return f"\n\n{hit.path}:{hit.start_line}-{hit.end_line}\n{code}"


def _described(hit: Hit) -> str:
    signature = hit.signature[:_LONGEST_SIGNATURE]
    if hit.name in signature:
        return signature
    return f"{hit.name}: {signature}"
