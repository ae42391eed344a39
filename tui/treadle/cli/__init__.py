"""The command line. Each subcommand is a module with `configure(parser)` and `run(arguments)`."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from treadle import __version__
from treadle.errors import TreadleError
from treadle.printable import printable

COMMANDS = {
    "run": "work on one prompt, without the screen",
    "diff": "show what the last turn changed",
    "undo": "take back the last turn's changes",
    "redo": "bring back what undo took",
    "find": "list the definitions that suit some words, without a model",
    "sessions": "list, show, export, import and delete saved sessions",
    "setup": "get a server and a model",
    "doctor": "what works, what doesn't, and the fix",
    "acp": "work inside an editor, over the Agent Client Protocol",
    "serve": "let an agent on another machine run chosen programs here",
    "remote": "pair with a command server, list or forget one",
    "mcp": "list the tools of your MCP servers and what they cost",
    "completion": "print the completion script for a shell",
}


def main(argv: Sequence[str] | None = None) -> int:
    if sys.platform == "win32":
        print("treadle: Windows is not supported. Install WSL, and run treadle inside it.", file=sys.stderr)
        return 1
    if argv is None and sys.getfilesystemencoding() == "ascii":
        # Python would garble every other character in arguments and file names, and only a new start changes that.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    _collect_garbage_seldom()
    words = list(sys.argv[1:] if argv is None else argv)
    if "_ARGCOMPLETE" in os.environ:
        import_module("treadle.cli.completion").complete()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Where the locale cannot hold a character, an escape serves better than a crash.
        sys.stdout.reconfigure(errors="backslashreplace")
    name = "app"
    if words and words[0] in COMMANDS:
        name = words.pop(0)
    if name == "run":
        return _noting_failure(words)
    return _run_subcommand(name, words)


def _collect_garbage_seldom() -> None:
    """Start-up makes many objects and little garbage, and at exit there is no need to look through them."""
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)


def _noting_failure(words: list[str]) -> int:
    """`treadle run`, with a note for `treadle undo` if it fails. Even a mistyped option is such a failure."""
    from treadle.config import Folders
    from treadle.sessions.failed_runs import RunNote

    try:
        note = RunNote(Folders.find().sessions, Path.cwd().resolve())
    except (OSError, TreadleError):
        return _run_subcommand("run", words)
    if "-h" in words or "--help" in words:
        return _run_subcommand("run", words)
    note.write()
    code = _run_subcommand("run", words)
    if code == 0:
        note.remove()
    return code


def _run_subcommand(name: str, words: list[str]) -> int:
    arguments = parser_for(name).parse_args(words)
    try:
        code: int = import_module(f"treadle.cli.{name}").run(arguments)
        sys.stdout.flush()
    except TreadleError as error:
        print(f"treadle: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again while flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return code


def parser_for(name: str) -> argparse.ArgumentParser:
    if name == "app":
        listing = "\n".join(f"  {command:<12}{summary}" for command, summary in COMMANDS.items())
        parser = argparse.ArgumentParser(
            "treadle",
            description="A full-screen coding agent for the model on your own machine.",
            epilog=f"commands (treadle COMMAND --help):\n{listing}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        parser.add_argument("--version", action="version", version=f"treadle {__version__}")
    else:
        parser = argparse.ArgumentParser(f"treadle {name}", description=COMMANDS[name])
    import_module(f"treadle.cli.{name}").configure(parser)
    return parser
