"""`treadle run`."""

import argparse
import os
import select
import stat
import sys
from pathlib import Path

from treadle.cli.options import add_agent_options, config_from
from treadle.cli.resume import earlier_session
from treadle.errors import TreadleError

MAX_PROMPT_BYTES = 20 * 2**20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "prompt", metavar="PROMPT", help="what to do, or a command such as /undo; - reads standard input"
    )
    parser.add_argument("--json", action="store_true", help="print one event a line")
    add_agent_options(parser)
    parser.epilog = "exit: 0 finished, 1 error, 2 usage, 3 stopped early, 130 interrupted"
    parser.set_defaults(usage_error=parser.error)


def run(arguments: argparse.Namespace) -> int:
    import asyncio

    from treadle import headless
    from treadle.events import Finished

    try:
        config = config_from(arguments)
        prompt = arguments.prompt
        if prompt == "-":
            prompt = _standard_input(config.encoding)
        if not prompt.strip():
            arguments.usage_error("the prompt is empty")
        if arguments.prompt != "-" and _input_is_piped():
            print("treadle: piped input is ignored. To use it, give - as the prompt.", file=sys.stderr)
        root = Path.cwd().resolve()
        session = earlier_session(arguments, config, root)
    except TreadleError as error:
        if arguments.json:
            headless.JsonOutput().event(Finished("error", str(error)))
        raise
    return asyncio.run(headless.run(config, root, prompt, session, arguments.json))


def _input_is_piped() -> bool:
    """A pipe or a file, as opposed to a terminal or /dev/null. A pipe that was closed while empty does not count."""
    try:
        info = os.fstat(0)
        if not stat.S_ISFIFO(info.st_mode):
            return stat.S_ISREG(info.st_mode) and info.st_size > 0
        poll = select.poll()
        poll.register(0, select.POLLIN)
        is_closed_and_empty = poll.poll(0) == [(0, select.POLLHUP)]
        return not is_closed_and_empty
    except OSError:
        return False


def _standard_input(encoding: str) -> str:
    from treadle.workspace.text import decode

    data = sys.stdin.buffer.read(MAX_PROMPT_BYTES + 1)
    if len(data) > MAX_PROMPT_BYTES:
        raise TreadleError(f"Standard input is over {MAX_PROMPT_BYTES >> 20} MB. Name a file in the prompt instead.")
    text = decode(data, encoding)[0]
    return text.replace("\r\n", "\n").strip("\n")
