"""`treadle run`."""

import argparse
import os
import select
import stat
import sys
from pathlib import Path

from treadle.cli.options import add_agent_options, config_from
from treadle.cli.resume import earlier_session
from treadle.errors import Refusal, TreadleError
from treadle.slash import parse_slash

MAX_PROMPT_BYTES = 20 * 2**20
PIPE_SECONDS = 5
"""How long to wait for the first byte of piped input."""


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
        piped = ""
        if prompt == "-":
            prompt = piped = _standard_input(config.encoding)
        if not prompt.strip():
            arguments.usage_error("the prompt is empty")
        if not piped and _takes_input(prompt) and _has_piped_input():
            piped = _standard_input(config.encoding)
        root = Path.cwd().resolve()
        session = earlier_session(arguments, config, root)
    except TreadleError as error:
        if arguments.json:
            headless.JsonOutput().event(Finished("error", str(error)))
        raise
    return asyncio.run(headless.run(config, root, prompt, session, arguments.json, piped))


def _takes_input(prompt: str) -> bool:
    """Commands that work on a session, such as /undo, leave standard input to whatever runs next."""
    from treadle.commands import BY_NAME

    slash = parse_slash(prompt)
    return slash is None or slash.name not in BY_NAME or not BY_NAME[slash.name].needs_session


def _has_piped_input() -> bool:
    """Whether standard input has something to read. A program that starts treadle may leave it open and silent."""
    try:
        mode = os.fstat(0).st_mode
    except OSError:
        return False
    if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
        return stat.S_ISREG(mode)
    ready, _, _ = select.select([0], [], [], PIPE_SECONDS)
    if not ready:
        print(
            f"treadle: nothing came on standard input in {PIPE_SECONDS} s, so the prompt goes without it. "
            "To wait for a slow program, give - as the prompt. To skip the wait, add </dev/null.",
            file=sys.stderr,
        )
    return bool(ready)


def _standard_input(encoding: str) -> str:
    from treadle.workspace.text import decode

    data = sys.stdin.buffer.read(MAX_PROMPT_BYTES + 1)
    if len(data) > MAX_PROMPT_BYTES:
        raise TreadleError(f"Standard input is over {MAX_PROMPT_BYTES >> 20} MB. Name a file in the prompt instead.")
    try:
        text = decode(data, encoding)[0]
    except Refusal:
        raise TreadleError("Standard input is not text. Pipe in text only, or add </dev/null.") from None
    return text.replace("\r\n", "\n").strip("\n")
