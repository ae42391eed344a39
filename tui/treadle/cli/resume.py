"""`--continue` and `--resume`."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.config import Config
from treadle.printable import printable

if TYPE_CHECKING:
    from treadle.sessions.session import Session


def earlier_session(arguments: argparse.Namespace, config: Config, root: Path) -> "Session | None":
    if not arguments.latest and arguments.resume is None:
        return None
    from treadle.sessions.store import SessionStore

    store = SessionStore(config.folders.sessions)
    if not arguments.latest:
        return store.open(arguments.resume)
    listing = store.listing()
    name = listing.latest(root)
    for problem in listing.problems:
        print(f"treadle: {printable(problem)}", file=sys.stderr)
    return store.open(name)
