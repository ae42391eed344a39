"""`treadle find`."""

import argparse
import json
import sys
from pathlib import Path

from treadle.cli.options import at_least
from treadle.errors import Refusal, TreadleError
from treadle.printable import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="+", metavar="WORDS", help="a sentence, a name or an error; - reads stdin")
    parser.add_argument("--json", action="store_true", help="print an array of objects, best first")
    parser.add_argument("--limit", type=at_least(1), default=20, metavar="N", help="how many to print (default: 20)")


def run(arguments: argparse.Namespace) -> int:
    from treadle.code.index import Index
    from treadle.config import load_config
    from treadle.workspace.folder import Workspace

    words = [_expand_dash(word) for word in arguments.words]
    config = load_config().for_project(Path.cwd())
    try:
        index = Index(Workspace(Path.cwd(), config.encoding), config.folders.cache)
        hits = index.search(" ".join(words), arguments.limit)
    except Refusal as refusal:
        raise TreadleError(str(refusal)) from None
    if arguments.json:
        rows = [
            {"path": hit.path, "name": hit.name, "start_line": hit.start_line, "end_line": hit.end_line} for hit in hits
        ]
        print(json.dumps(rows, indent=2))
        return 0
    places = [f"{hit.path}:{hit.start_line}-{hit.end_line}" for hit in hits]
    width = max(map(len, places), default=0)
    for place, hit in zip(places, hits, strict=True):
        print(printable(f"{place:<{width}}  {hit.name or hit.signature[:60]}"))
    if not hits:
        print("Nothing matches these words.", file=sys.stderr)
    return 0


def _expand_dash(word: str) -> str:
    if word == "-":
        return sys.stdin.buffer.read().decode(errors="replace")
    return word
