"""A log to attach to a bug report: what the `treadle` loggers say, with every known secret taken out."""

import logging
import os
import platform
import re
import sys
from contextlib import suppress
from importlib import metadata
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path
from types import TracebackType
from urllib.parse import unquote, urlsplit

from treadle import __version__
from treadle.config import Config
from treadle.config.hosts import shown
from treadle.disk import PRIVATE_FILE, private_folder
from treadle.errors import TreadleError
from treadle.printable import printable
from treadle.token_shapes import token_spans

MAX_BYTES = 2**20
"""The size of the log, and of the one older log that is kept."""
MAX_ENTRY = 8000
HIDDEN = "[hidden]"

_LIBRARIES = ("textual", "ollama", "httpx", "tinydb", "watchfiles", "py-rattler", "huggingface-hub", "mcp")
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH", re.IGNORECASE)
_SECRET_TEXT = re.compile(
    r"""(?<=://)[^/\s]{1,300}(?=@)
      | (?<=bearer[ ])[^\s"']+
      | (?:(?<=key=)|(?<=token=)|(?<=secret=)|(?<=password=))[^\s&"']+
      | \b(?:sk-|hf_|ghp_|github_pat_)[\w-]{16,}""",
    re.IGNORECASE | re.VERBOSE,
)
_SHORTEST_SECRET = 4

log = logging.getLogger("treadle")


def log_file(config: Config) -> Path:
    return config.folders.data / "debug.log"


def start_log(config: Config) -> None:
    if any(isinstance(handler, _PrivateLog) for handler in log.handlers):
        return
    try:
        private_folder(config.folders.data)
        handler = _PrivateLog(log_file(config), maxBytes=MAX_BYTES, backupCount=1)
    except OSError as error:
        raise TreadleError(
            f"Cannot write {log_file(config)}: {error.strerror}. Set TREADLE_HOME to a folder that you can write."
        ) from None
    handler.setFormatter(_Redacting(_secrets(config)))
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    sys.excepthook = _record_crash
    log.info("treadle %s, Python %s, %s", __version__, platform.python_version(), platform.platform())
    log.info("libraries: %s", ", ".join(_versions()))
    log.info("terminal: %s", {name: os.environ.get(name) for name in ("TERM", "TERM_PROGRAM", "COLORTERM", "LANG")})
    settings = ("backend", "model", "protocol", "num_ctx", "approve", "think")
    log.info("server %s, %s", shown(config.url), {name: getattr(config, name) for name in settings})


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, PRIVATE_FILE)


class _PrivateLog(RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        return open(self.baseFilename, "a", encoding="utf-8", opener=_open_privately)

    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk must not put a traceback over the screen."""


class _Redacting(logging.Formatter):
    def __init__(self, secrets: list[str]) -> None:
        super().__init__("%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        tokens = [text[start:end] for start, end in token_spans(text)]
        for secret in [*tokens, *self._secrets]:
            text = text.replace(secret, HIDDEN)
        # Cut only afterwards, or half of a secret could stay behind.
        return printable(_SECRET_TEXT.sub(HIDDEN, text)[:MAX_ENTRY])


def _secrets(config: Config) -> list[str]:
    """The texts to keep out of the log. The longest come first, since one may contain another."""
    found = {config.api_key, unquote(urlsplit(config.url).password or "")}
    found |= {value for name, value in os.environ.items() if _SECRET_NAME.search(name)}
    servers = list(config.mcp.values())
    for table in config.project.values():
        servers += table.get("mcp", {}).values()
    for server in servers:
        found.update(server.env.values(), server.headers.values())
    secrets = [secret for secret in found if len(secret) >= _SHORTEST_SECRET]
    return sorted(secrets, key=len, reverse=True)


def _versions() -> list[str]:
    versions = []
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{name} {metadata.version(name)}")
    return versions


def _record_crash(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    log.error("crashed", exc_info=(kind, error, trace))
    sys.__excepthook__(kind, error, trace)
