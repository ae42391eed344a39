"""`treadle remote`: pair with a command server, list the saved ones, or forget one."""

import argparse
import os
import re
import sys
from pathlib import Path

from treadle.config import Folders
from treadle.config.files import read_text
from treadle.config.hosts import SERVE_ADDRESS, SERVE_PORT, is_local, server_url, shown
from treadle.errors import TreadleError
from treadle.printable import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(act=_list)
    actions = parser.add_subparsers(metavar="ACTION")
    add = actions.add_parser("add", help="pair with a server and save it under a name")
    add.add_argument("name", metavar="NAME", help="what you and the model will call it")
    add.add_argument("url", metavar="URL", help=f"such as 127.0.0.1:{SERVE_PORT}")
    add.add_argument("--code", help="the pairing code that the server printed (default: TREADLE_SERVE_KEY, or ask)")
    add.add_argument("--cert", metavar="FILE", type=Path, help="trust this certificate, such as a self-signed one")
    add.add_argument("--insecure", action="store_true", help="allow plain HTTP to another machine")
    add.set_defaults(act=_add)
    actions.add_parser("list", help="list the saved remotes")
    remove = actions.add_parser("remove", help="forget a remote")
    remove.add_argument("name", metavar="NAME")
    remove.set_defaults(act=_remove)


def run(arguments: argparse.Namespace) -> int:
    arguments.act(arguments)
    return 0


def _add(arguments: argparse.Namespace) -> None:
    import asyncio

    from treadle.tools.remote.client import Remote, Remotes

    name = arguments.name.lower()
    url = server_url(arguments.url, SERVE_ADDRESS)
    if not re.fullmatch(r"\w[\w.-]{0,39}", name):
        raise TreadleError(f"{arguments.name!r} cannot name a remote. Use up to 40 letters, digits, dots and dashes.")
    if not (url.startswith("https") or is_local(url) or arguments.insecure):
        raise TreadleError(
            f"Anyone on the way to {shown(url)} could read the key. Use an SSH tunnel or https, or pass --insecure."
        )
    remotes = Remotes(Folders.find())
    # Before the code is spent, so that a damaged file does not waste it.
    verb = "Replaced" if name in remotes.all() else "Saved"
    certificate = ""
    if arguments.cert:
        certificate = _certificate(arguments.cert)
    preset_key = os.environ.get("TREADLE_SERVE_KEY", "").strip()
    if preset_key and not arguments.code:
        remote = Remote(url, preset_key, certificate)
    else:
        unpaired = Remote(url, "", certificate)
        remote = asyncio.run(unpaired.pair(_code(arguments.code)))
    programs = asyncio.run(remote.commands())
    remotes.save(name, remote)
    print(printable(f"{verb} {name} ({shown(url)}). It can run: {', '.join(programs) or 'nothing yet'}"))


def _code(given: str | None) -> str:
    if not given:
        print("Pairing code: ", end="", file=sys.stderr, flush=True)
        given = sys.stdin.readline()
    code = "".join(filter(str.isalnum, given))
    if not code or not code.isascii():
        raise TreadleError("Pairing needs the code that `treadle serve` printed. Give it with --code.")
    return code


def _certificate(path: Path) -> str:
    import ssl

    # Only the certificates, since the same file may hold the server's private key.
    blocks = re.findall("-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", read_text(path))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata="\n".join(blocks))
    except (ssl.SSLError, ValueError, TypeError):
        raise TreadleError(f"{path} is not a PEM certificate. Give the file that the server has as --cert.") from None
    return "\n".join(blocks)


def _list(_: argparse.Namespace) -> None:
    from treadle.tools.remote.client import Remotes

    lines = [f"{name}  {shown(remote.url)}" for name, remote in Remotes(Folders.find()).all().items()]
    print(printable("\n".join(lines)) or "No remotes. To pair with one: treadle remote add NAME URL")


def _remove(arguments: argparse.Namespace) -> None:
    from treadle.tools.remote.client import Remotes

    remotes = Remotes(Folders.find())
    name = arguments.name.lower()
    if name not in remotes.all():
        raise TreadleError(f"There is no remote {arguments.name!r}. `treadle remote list` shows those there are.")
    remotes.remove(name)
    print(f"Forgot {name}. Its key works until you revoke it on the server: treadle serve --revoke ID")
