"""Taking out of a text what would tell a stranger who the user is or where their things are."""

import re
import socket
from pathlib import Path
from urllib.parse import urlsplit

from treadle.config import Config
from treadle.config.hosts import credentials
from treadle.engine.conda import OFFICIAL_INSTALLER
from treadle.printable import without_key

_ADDRESS = re.compile(r"\b[a-z]+://\S*[^\s.,;:)]|\b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?", re.IGNORECASE)
_FOLDERS = re.compile(r"(?<![\w/…])(?:[A-Za-z]:)?(?:[/\\][^\s/\\]+)+[/\\]")
_MAIL = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+")


def anonymous(text: str, config: Config) -> str:
    """Addresses, machine names and secrets become placeholders, and a path keeps only its last part."""
    text = without_key(text, config.api_key)
    # These may have spaces in their names, or end in the user's own.
    known = {config.folders.config, config.folders.data, Path.home(), Path.cwd()}
    folders = [str(path) for path in known if path.name]
    for folder in sorted(folders, key=len, reverse=True):
        text = re.sub(rf"{re.escape(folder)}(?:/\S*(?=/)|(?![\w-]))", "…", text)
    text = _ADDRESS.sub(_hide_address, text)
    text = _FOLDERS.sub("…/", text)
    text = _MAIL.sub("[address]", text)
    for name in _private_names(config):
        text = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", "[private]", text)
    return text


def _hide_address(match: re.Match[str]) -> str:
    if match[0] == OFFICIAL_INSTALLER:
        return match[0]
    return "[address]"


def _private_names(config: Config) -> list[str]:
    """The names of the server and of this machine, and the name and password in the server's address."""
    names = [urlsplit(config.url).hostname, socket.gethostname()]
    login = credentials(config.url)
    if login:
        names += login
    return [name for name in names if name]
