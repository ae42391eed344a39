"""`treadle redo`."""

import argparse

from treadle.cli.undo import add_file_and_resume, history_from


def configure(parser: argparse.ArgumentParser) -> None:
    add_file_and_resume(parser)


def run(arguments: argparse.Namespace) -> int:
    import asyncio

    from treadle.commands.builtin.redo import redo
    from treadle.headless import ShellUser, TextOutput

    with history_from(arguments) as history:
        asyncio.run(redo(history, arguments.file, ShellUser(TextOutput())))
    return 0
