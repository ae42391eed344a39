"""The flags that several commands share."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import get_args

from treadle.config import Config, expand_home, load_config
from treadle.config.backend_kinds import BackendName
from treadle.config.settings import MIN_WINDOW, Approve, ProtocolName

_SETTINGS = ("model", "host", "backend", "protocol", "num_ctx", "approve", "max_steps", "temperature")
_OFF = ("", "0", "false", "no", "off")


def add_server_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="NAME", help="default: the one that you picked last")
    parser.add_argument("--host", metavar="URL", help="the model server")
    parser.add_argument("--backend", choices=get_args(BackendName), help="the kind of server (default: ollama)")
    parser.add_argument("--env-file", metavar="FILE", type=Path, help="read server settings from this file")
    parser.add_argument("--debug", action="store_true", help="keep debug.log in the data folder, for a bug report")


def add_turn_options(parser: argparse.ArgumentParser) -> None:
    add_server_options(parser)
    parser.add_argument("--protocol", choices=get_args(ProtocolName), help="how to speak to the model (default: auto)")
    parser.add_argument("--num-ctx", metavar="N", type=at_least(MIN_WINDOW), help="the window, in tokens")
    parser.add_argument("--temperature", metavar="T", type=float, help="default: the model's own")
    parser.add_argument("--approve", choices=get_args(Approve), help="what goes through unasked (default: reads)")
    parser.add_argument(
        "--add-dir", metavar="DIR", type=Path, action="append", default=[], help="another folder that may be edited"
    )
    parser.add_argument("--max-steps", metavar="N", type=at_least(1), help="model replies in one turn (default: 50)")


def add_agent_options(parser: argparse.ArgumentParser) -> None:
    add_turn_options(parser)
    earlier = parser.add_mutually_exclusive_group()
    earlier.add_argument("--continue", dest="latest", action="store_true", help="carry on this folder's last session")
    earlier.add_argument("--resume", metavar="ID", help="carry on that session")


def config_from(arguments: argparse.Namespace) -> Config:
    flags = {name: getattr(arguments, name, None) for name in _SETTINGS}
    if added := getattr(arguments, "add_dir", None):
        flags["added_folders"] = tuple(expand_home(folder).absolute() for folder in added)
    config = load_config(flags, getattr(arguments, "env_file", None))
    debug_variable = os.environ.get("TREADLE_DEBUG", "").strip().lower()
    if getattr(arguments, "debug", False) or debug_variable not in _OFF:
        from treadle.debuglog import start_log

        start_log(config)
    return config


def at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return number
