"""`treadle diff`."""

import argparse

from treadle.cli.undo import add_resume, history_from


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--session", action="store_true", help="all of the session's changes, not only the last turn's")
    add_resume(parser)


def run(arguments: argparse.Namespace) -> int:
    import asyncio

    from treadle.commands.builtin.diff import show_diff
    from treadle.headless import ShellUser, TextOutput

    scope = "session" if arguments.session else "turn"
    with history_from(arguments, only_looking=True) as history:
        asyncio.run(show_diff(history, scope, ShellUser(TextOutput())))
    return 0
