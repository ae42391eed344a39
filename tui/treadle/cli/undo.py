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
    answers = parser.add_mutually_exclusive_group()
    answers.add_argument(
        "--keep", dest="answer", action="store_const", const="keep", help="leave the files that undo is unsure of"
    )
    answers.add_argument("--all", dest="answer", action="store_const", const="all", help="undo those files too")


def add_file_and_resume(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", nargs="?", default="", help="only one change, to this file")
    add_resume(parser)


def add_resume(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--resume", metavar="ID", help="use that session (default: this folder's latest)")


def run(arguments: argparse.Namespace) -> int:
    with history_from(arguments) as history:
        if arguments.resume is None:
            _refuse_after_failed_run(history)
        print(printable(history.undo(arguments.file, arguments.answer)))
    return 0


def _refuse_after_failed_run(history: "History") -> None:
    """In `treadle run … || treadle undo`, a run that changed nothing leaves nothing to undo."""
    from treadle.sessions.failed_runs import RunNote

    session = history.session
    started = RunNote(session.folder.parent, history.workspace.root).started()
    if session.log.applied and started > session.log.last_change_time:
        raise TreadleError(
            "There is nothing to undo: the last run in this folder failed, and changed no file. "
            f"To undo the turn before it, give --resume {session.id}."
        )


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
        name = listing.latest(root, "Run this in the folder where you started treadle, or give --resume ID.")
        _warn(listing.problems)
    try:
        session = store.open(name)
    except TreadleError:
        if not only_looking:
            raise
        session = Session.read(store.find(name))
    with closing(session):

        def history_in(folder: Path) -> History:
            journal = Journal(session, Workspace(folder, config.for_project(folder).encoding), config.api_key)
            _warn(journal.notices)
            return History(journal)

        history = history_in(root)
        if only_looking and not history.applied_here():
            # A diff can be looked at from any folder.
            history = history_in(history.last_folder() or root)
        try:
            yield history
        except TreadleError as error:
            if arguments.resume or session.log.provenance:
                raise
            raise TreadleError(
                f"{error} This folder's latest session changed no file. For an earlier one, find it with "
                "`treadle sessions list` and give --resume ID."
            ) from None


def _warn(texts: list[str]) -> None:
    for text in texts:
        print(f"treadle: {printable(text)}", file=sys.stderr)
