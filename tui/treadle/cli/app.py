"""`treadle [DIR]`."""

import argparse
import gc
import shlex
import sys
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from treadle.cli.options import add_agent_options, config_from
from treadle.cli.resume import earlier_session
from treadle.config import expand_home
from treadle.errors import TreadleError
from treadle.printable import printable

# Places in the list that `termios.tcgetattr` gives.
_INPUT_FLAGS = 0
_LOCAL_FLAGS = 3


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="DIR", nargs="?", type=Path, default=Path(), help="the workspace (default: .)"
    )
    add_agent_options(parser)


def run(arguments: argparse.Namespace) -> int:
    root = expand_home(arguments.folder).resolve()
    if not root.is_dir():
        raise TreadleError(f"{arguments.folder} is not a folder. Name your project's folder, or see `treadle --help`.")
    config = config_from(arguments).for_project(root)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise TreadleError("The app needs a terminal. In a script, use `treadle run PROMPT`.")

    # The main screen switches collecting on after the first paint.
    gc.disable()
    # Background threads list, search and diff. The keyboard should not wait long for its turn among them.
    sys.setswitchinterval(0.001)

    with _keeping_keys():
        from treadle.ui.app import TreadleApp

        app = TreadleApp(config, root, earlier_session(arguments, config, root))
    app.run()
    if app.main.saved_session:
        command = ["treadle"]
        if root != Path.cwd():
            command.append(str(root))
        command += ["--resume", app.main.saved_session]
        # The terminal may be gone.
        with suppress(OSError):
            print(printable(f"To carry on: {shlex.join(command)}"), flush=True)
    return app.return_code or 0


@contextmanager
def _keeping_keys() -> Iterator[None]:
    """Keys typed while the app loads wait for it as they are: not echoed, and with Enter still Enter."""
    before = termios.tcgetattr(sys.stdin)
    quiet = termios.tcgetattr(sys.stdin)
    quiet[_INPUT_FLAGS] &= ~termios.ICRNL
    quiet[_LOCAL_FLAGS] &= ~termios.ECHO
    termios.tcsetattr(sys.stdin, termios.TCSANOW, quiet)
    try:
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(sys.stdin, termios.TCSANOW, before)
