"""`treadle serve`: the command server, and its keys."""

import argparse
import os
import sys
from pathlib import Path

from treadle.cli.options import at_least
from treadle.config import Folders, expand_home
from treadle.config.hosts import SERVE_PORT
from treadle.errors import MissingExtra, TreadleError
from treadle.printable import printable

SAFE_KEY_LENGTH = 16


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(usage_error=parser.error)
    parser.add_argument("--bin", metavar="DIR", type=Path, help="the folder of programs that clients may run")
    parser.add_argument("--port", metavar="N", type=port, default=SERVE_PORT, help=f"default: {SERVE_PORT}; 0 for any")
    parser.add_argument("--host", metavar="ADDRESS", default="127.0.0.1", help="default: 127.0.0.1")
    parser.add_argument("--cert", metavar="FILE", type=Path, help="serve HTTPS with this PEM certificate")
    parser.add_argument("--cert-key", metavar="FILE", type=Path, help="its private key, if in another file")
    parser.add_argument("--insecure", action="store_true", help="allow plain HTTP on an address other than loopback")
    parser.add_argument("--timeout", metavar="S", type=at_least(1), default=120, help="for a batch (default: 120)")
    keys = parser.add_argument_group("keys (these work while the server runs)").add_mutually_exclusive_group()
    keys.add_argument("--pair", action="store_true", help="print a new pairing code for --bin, and exit")
    keys.add_argument("--keys", action="store_true", help="list the paired keys")
    keys.add_argument("--revoke", metavar="ID", help="revoke a key")


def port(text: str) -> int:
    if not 0 <= int(text) < 2**16:
        raise argparse.ArgumentTypeError("must be from 0 to 65535")
    return int(text)


def run(arguments: argparse.Namespace) -> int:
    if arguments.keys:
        _list_keys()
    elif arguments.revoke is not None:
        _revoke(arguments.revoke.strip().lower())
    elif arguments.bin is None:
        arguments.usage_error("--bin DIR is required: a folder that holds links to the programs that clients may run")
    elif arguments.cert_key and not arguments.cert:
        arguments.usage_error("--cert-key needs --cert")
    elif arguments.pair:
        _show_code(_programs_folder(arguments.bin))
    else:
        _serve(_programs_folder(arguments.bin), arguments)
    return 0


def _programs_folder(given: Path) -> Path:
    programs = expand_home(given).resolve()
    if not programs.is_dir():
        raise TreadleError(f"{programs} is not a folder. Make it, and link into it the programs that clients may run.")
    return programs


def _serve(programs: Path, arguments: argparse.Namespace) -> None:
    try:
        from treadle.serve.admission import Admission
        from treadle.serve.app import build_app
        from treadle.serve.listener import Listener
    except ImportError:
        raise MissingExtra("serve", "The command server") from None
    from treadle.serve.audit import Audit
    from treadle.serve.batch import program_names
    from treadle.serve.keys import Keys

    folders = Folders.find()
    audit = Audit(folders.data / "serve" / "audit.jsonl")
    admission = Admission(Keys(folders), programs, audit, _preset_key())
    app = build_app(programs, admission, audit, arguments.timeout)
    listener = Listener(app, arguments.host, arguments.port, arguments.cert, arguments.cert_key, arguments.insecure)
    names = ", ".join(program_names(programs)) or "none yet"
    audit.note("started", url=listener.url, programs=str(programs))
    print(printable(f"Listening on {listener.url}\nPrograms in {programs}: {names}\nAudit log: {audit.path}"))
    _show_code(programs)
    listener.run()


def _preset_key() -> str:
    key = os.environ.get("TREADLE_SERVE_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise TreadleError("TREADLE_SERVE_KEY travels in an HTTP header. Use only ASCII letters, digits and marks.")
    if 0 < len(key) < SAFE_KEY_LENGTH:
        print(
            f"treadle: TREADLE_SERVE_KEY could be guessed. Use {SAFE_KEY_LENGTH} or more characters.", file=sys.stderr
        )
    return key


def _show_code(programs: Path) -> None:
    from treadle.serve.keys import CODE_SECONDS, Keys

    print(f"Pairing code: {Keys(Folders.find()).new_code(programs)}")
    print(f"It works once, within {CODE_SECONDS // 60} minutes. On the client: treadle remote add NAME URL", flush=True)


def _list_keys() -> None:
    from treadle.serve.keys import Keys

    keys = Keys(Folders.find()).all()
    lines = [f"{key_id}  {key['paired']}  {key['address']}  {key['programs']}" for key_id, key in keys.items()]
    print(printable("\n".join(lines)) or "No client has paired.")


def _revoke(key_id: str) -> None:
    from treadle.serve.keys import Keys

    keys = Keys(Folders.find())
    if key_id not in keys.all():
        raise TreadleError(f"There is no key {key_id!r}. `treadle serve --keys` lists them.")
    keys.revoke(key_id)
    print(f"Revoked {key_id}.")
