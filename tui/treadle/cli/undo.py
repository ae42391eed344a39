"""`treadle undo`, and what it shares with `redo` and `diff`. None of them needs a model or a server."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.config import load_config
from treadle.errors import TreadleError
from treadle.printable import printable

if TYPE_CHECKING:
    from treadle.journal.history import History


def configure(parser: argparse.ArgumentParser) -> None:
    add_file_and_resume(parser)


def add_file_and_resume(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", nargs="?", default="", help="only one change, to this file")
    add_resume(parser)


def add_resume(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--resume", metavar="ID", help="use that session (default: this folder's latest)")


def run(arguments: argparse.Namespace) -> int:
    import asyncio

    from treadle.commands.builtin.undo import undo
    from treadle.headless import ShellUser, TextOutput

    with history_from(arguments) as history:
        asyncio.run(undo(history, arguments.file, ShellUser(TextOutput())))
    return 0


@contextmanager
def history_from(arguments: argparse.Namespace, only_looking: bool = False) -> Iterator["History"]:
    """The history of the session that the arguments name. With `only_looking`, it may be open elsewhere."""
    from treadle.journal.history import History
    from treadle.journal.journal import Journal
    from treadle.sessions.session import Session
    from treadle.sessions.store import SessionStore
    from treadle.workspace.folder import Workspace

    root = Path.cwd().resolve()
    config = load_config({})
    store = SessionStore(config.folders.sessions)
    name = arguments.resume
    if name is None:
        listing = store.listing()
        _warn(listing.problems)
        name = listing.latest(root, "Run this in the folder where you started treadle, or give --resume ID.")
    try:
        session = store.open(name)
    except TreadleError:
        if not only_looking:
            raise
        session = Session.read(store.find(name))
    with closing(session):
        # Looking is harmless from any folder. Writing is for the session's own only.
        if only_looking:
            root = Path(session.meta.workspace)
        journal = Journal(session, Workspace(root, config.for_project(root).encoding), config.api_key)
        _warn(journal.notices)
        try:
            yield History(journal)
        except TreadleError as error:
            if arguments.resume or session.log.applied or session.log.undone:
                raise
            raise TreadleError(
                f"{error} This folder's latest session changed no file. For an earlier one, find it with "
                "`treadle sessions list` and give --resume ID."
            ) from None


def _warn(texts: list[str]) -> None:
    for text in texts:
        print(f"treadle: {printable(text)}", file=sys.stderr)
