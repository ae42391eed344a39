"""`treadle sessions`."""

import argparse
import json
import sys
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.config import Folders
from treadle.printable import printable

if TYPE_CHECKING:
    from treadle.sessions.store import SessionStore


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("list", help="the latest first").add_argument("--json", action="store_true")
    actions.add_parser("show", help="print a conversation").add_argument("id", metavar="ID")
    export = actions.add_parser("export", help="print a conversation for another program")
    export.add_argument("id", metavar="ID")
    export.add_argument("--format", choices=("json", "markdown"), default="json", type=str.lower)
    read = actions.add_parser("import", help="save an OpenAI-style message array as a session, and print its id")
    read.add_argument("file", metavar="FILE", type=Path)
    actions.add_parser("delete", help="remove a session and its undo history").add_argument("id", metavar="ID")


def run(arguments: argparse.Namespace) -> int:
    from treadle.sessions.store import SessionStore

    store = SessionStore(Folders.find().sessions)
    match arguments.action:
        case "list":
            _list(store, arguments.json)
        case "show" | "export":
            _print(store, arguments.id, getattr(arguments, "format", None))
        case "import":
            _import(store, arguments.file)
        case "delete":
            from treadle.journal.transaction import delete_session

            delete_session(store.find(arguments.id))
    return 0


def _list(store: "SessionStore", as_json: bool) -> None:
    listing = store.listing()
    for problem in listing.problems:
        print(f"treadle: {printable(problem)}", file=sys.stderr)
    if as_json:
        rows = [
            {"id": name, "title": meta.title, "model": meta.model, "workspace": meta.workspace, "updated": meta.updated}
            for name, meta in listing.sessions.items()
        ]
        print(json.dumps(rows, indent=2))
        return
    for name, meta in listing.sessions.items():
        when = datetime.fromisoformat(meta.updated).astimezone()
        print(printable(f"{name}  {when:%Y-%m-%d %H:%M}  {meta.title}  ({meta.model or 'imported'}, {meta.workspace})"))


def _print(store: "SessionStore", name: str, form: str | None) -> None:
    from treadle.sessions.export import as_json, as_markdown

    meta, log = store.read(name)
    text = as_json(log.messages) if form == "json" else as_markdown(meta.title, log.messages)
    if form is None or sys.stdout.isatty():
        print(printable(text), end="")
    else:
        sys.stdout.buffer.write(text.encode())


def _import(store: "SessionStore", file: Path) -> None:
    from treadle.sessions.entries import Said
    from treadle.sessions.importing import read_messages

    messages = read_messages(file)
    with closing(store.new(Path.cwd().resolve())) as session:
        session.append(*map(Said, messages))
        if not session.meta.title:
            session.rename(file.name)
        print(session.id)
