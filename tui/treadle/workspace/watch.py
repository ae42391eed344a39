"""Noticing that a file changed while its proposal waits."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing, suppress
from importlib import import_module
from pathlib import Path

from treadle.workspace.folder import Workspace

_RECHECK_MS = 2000


async def until_changed(workspace: Workspace, files: Mapping[str, bytes | None]) -> None:
    """Return once one of `files` holds something else. `files` has the bytes that `read_entry` gave for each path.

    A watch on the file itself goes deaf after one atomic save, so its folder is watched. Events are only hints, and
    some never come (network drives, a recreated folder), so the files are also compared now and then.
    """

    def unchanged() -> bool:
        return all(workspace.read_entry(name)[0] == data for name, data in files.items())

    # The import would hold up the keyboard just as the diff is drawn.
    awatch = (await asyncio.to_thread(import_module, "watchfiles")).awatch
    folders = {_nearest_folder(workspace.entry(name)) for name in files}
    hints = awatch(*folders, watch_filter=None, recursive=False, rust_timeout=_RECHECK_MS, yield_on_timeout=True)
    # The watcher cannot take a folder whose name is not UTF-8.
    with suppress(OSError, UnicodeError):
        async with aclosing(hints):
            while await asyncio.to_thread(unchanged):
                await anext(hints)
    while await asyncio.to_thread(unchanged):
        await asyncio.sleep(_RECHECK_MS / 1000)


def _nearest_folder(path: Path) -> Path:
    """The innermost folder around `path` that exists."""
    return next(parent for parent in path.parents if parent.exists())
