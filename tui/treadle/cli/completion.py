"""`treadle completion`, and the completing itself."""

import argparse
import os
from pathlib import Path
from typing import Any

from treadle.cli import COMMANDS, parser_for
from treadle.config import load_config
from treadle.errors import TreadleError

SHELLS = ("bash", "zsh", "fish")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", nargs="?", type=str.lower, choices=SHELLS, help="default: the one in $SHELL")
    parser.epilog = 'In ~/.bashrc or ~/.zshrc: eval "$(treadle completion)". For fish: treadle completion | source'


def run(arguments: argparse.Namespace) -> int:
    from argcomplete.shell_integration import shellcode

    shell = arguments.shell or Path(os.environ.get("SHELL", "")).name
    if shell not in SHELLS:
        raise TreadleError(f"Cannot tell which shell this is. Name one: treadle completion {'|'.join(SHELLS)}")
    print(shellcode(["treadle"], shell=shell))  # type: ignore[no-untyped-call,unused-ignore]
    return 0


def complete() -> None:
    """Answer the shell and exit."""
    import argcomplete

    arguments = _finished_words()[1:]
    name = "app"
    if arguments and arguments[0] in COMMANDS:
        name = arguments[0]
    parser = parser_for(name)
    for action in parser._actions:
        is_folder = name == "app" and not action.option_strings
        if action.dest == "model":
            action.completer = _models  # type: ignore[attr-defined]
        elif is_folder and arguments:
            action.completer = _folders  # type: ignore[attr-defined]
        elif is_folder:
            action.completer = _commands_and_folders  # type: ignore[attr-defined]
    if name != "app":
        outer = argparse.ArgumentParser("treadle", add_help=False)
        outer.add_subparsers().add_parser(name, parents=[parser], add_help=False)
        parser = outer
    argcomplete.autocomplete(parser, always_complete_options=False)


def _finished_words() -> list[str]:
    """The words before the cursor, without the one that is being typed."""
    cursor = int(os.environ.get("COMP_POINT", 0))
    typed = os.environ.get("COMP_LINE", "")[:cursor]
    if typed[-1:].isspace():
        return typed.split()
    return typed.split()[:-1]


def _folders(prefix: str, **_: Any) -> list[str]:
    from argcomplete.completers import DirectoriesCompleter

    return list(DirectoriesCompleter()(prefix))  # type: ignore[no-untyped-call,unused-ignore]


def _commands_and_folders(prefix: str, **_: Any) -> dict[str, str]:
    return COMMANDS | dict.fromkeys(_folders(prefix), "")


def _models(**_: Any) -> list[str]:
    """The models that were used before. Pressing tab must not start or wait for a server."""
    from treadle.engine.window import known_models

    try:
        return known_models(load_config())
    except TreadleError:
        return []
