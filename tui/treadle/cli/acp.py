"""`treadle acp`."""

import argparse
from functools import partial
from importlib.util import find_spec

from treadle.cli.options import add_turn_options, config_from
from treadle.errors import MissingExtra


def configure(parser: argparse.ArgumentParser) -> None:
    add_turn_options(parser)
    parser.add_argument("--setup", action="store_true", help="run `treadle setup` instead; an editor adds this")
    parser.epilog = "An editor starts this command, and speaks to it on standard input and output."


def run(arguments: argparse.Namespace) -> int:
    if arguments.setup:
        from treadle.engine.dialogue import TerminalSetup

        TerminalSetup(config_from(arguments), agreed=False).run()
        return 0
    if not find_spec("acp"):
        raise MissingExtra("acp", "Working inside an editor")
    import asyncio

    from treadle.acp.service import serve

    # Each session reads the settings anew, so that a fault in them shows in the editor and a fix needs no restart.
    asyncio.run(serve(partial(config_from, arguments)))
    return 0
