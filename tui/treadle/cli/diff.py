"""`treadle diff`."""

import argparse
import sys

from treadle.cli.undo import add_resume, history_from
from treadle.printable import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--session", action="store_true", help="all of the session's changes, not only the last turn's")
    add_resume(parser)


def run(arguments: argparse.Namespace) -> int:
    from treadle.changes.git_diff import git_diff

    with history_from(arguments, only_looking=True) as history:
        changes = history.changes(arguments.session)
    if not changes:
        print("treadle: The session has no changes in force.", file=sys.stderr)
    for edit in changes:
        if sys.stdout.isatty():
            print(printable(git_diff(edit).decode(errors="replace")), end="")
        else:
            sys.stdout.buffer.write(git_diff(edit))
    return 0
