"""Server addresses, as people spell them."""

import ipaddress
import re
from dataclasses import dataclass
from urllib.parse import SplitResult, unquote, urlsplit

from treadle.errors import TreadleError

OLLAMA_PORT = 11434
SERVE_PORT = 8750


@dataclass(frozen=True, slots=True)
class AddressDefaults:
    """How to complete the address of one kind of server."""

    port: int | None = None
    """The port of an `http` address that names none."""
    path: str = ""
    """The path of an address that names none."""
    endpoints: tuple[str, ...] = ()
    """Endings that people paste along with the base URL. They are removed in this order."""


OLLAMA_ADDRESS = AddressDefaults(port=OLLAMA_PORT, endpoints=("/v1", "/api"))
OPENAI_ADDRESS = AddressDefaults(path="/v1", endpoints=("/chat/completions",))
SERVE_ADDRESS = AddressDefaults(port=SERVE_PORT)


def server_url(spelling: str, defaults: AddressDefaults = OLLAMA_ADDRESS) -> str:
    """The base URL that `spelling` means: `box`, `box:8080`, `11434`, `::1`, `0.0.0.0`, or a full URL."""
    try:
        parts = _split(spelling)
        port = parts.port
    except ValueError:
        raise _bad_address(spelling) from None

    authority = _host_to_reach(parts.hostname or "")
    if not port and parts.scheme == "http":
        port = defaults.port
    if port:
        authority += f":{port}"
    user, at, _ = parts.netloc.rpartition("@")

    path = parts.path.rstrip("/")
    for endpoint in defaults.endpoints:
        path = path.removesuffix(endpoint)
    return f"{parts.scheme}://{user}{at}{authority}{path or defaults.path}"


def shown(url: str) -> str:
    """`url` without the password that it may carry."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def credentials(url: str) -> tuple[str, str] | None:
    """The name and password that `url` carries for basic authentication."""
    parts = urlsplit(url)
    if not parts.username and not parts.password:
        return None
    return unquote(parts.username or ""), unquote(parts.password or "")


def is_local(url: str) -> bool:
    name = urlsplit(url).hostname or ""
    address = _ip_address(name)
    if address:
        return address.is_loopback
    return name == "localhost"


def _split(spelling: str) -> SplitResult:
    """The parts of the URL that `spelling` stands for. Raises `ValueError` if it is no server's address."""
    text = spelling.strip().strip("\"'")
    is_bare_port = text.lstrip(":").isdigit() and not text.startswith("::")
    if is_bare_port:
        text = f"127.0.0.1:{text.lstrip(':')}"
    address = _ip_address(text)
    if address and address.version == 6:
        text = f"[{text}]"
    if "://" not in text:
        text = f"http://{text}"

    parts = urlsplit(text)
    name = parts.hostname or ""
    is_http = parts.scheme in ("http", "https")
    names_a_host = name not in ("", "http", "https")
    # A password with a bare slash or hash would be taken for the port and the path, and then be printed.
    has_broken_password = "@" in parts.path + parts.fragment and "/@" not in parts.path
    has_space = any(character.isspace() for character in text)
    if not is_http or not names_a_host or parts.query or has_broken_password or has_space:
        raise ValueError
    name.encode("idna")
    return parts


def _bad_address(spelling: str) -> TreadleError:
    masked = re.sub(r"(?s)^(\W*\w+://)?.*@", r"\1***@", spelling)
    message = f"{masked!r} is not a server address. Write it like http://127.0.0.1:11434 or myhost:11434."
    if "@" in spelling:
        message += " In a password, write / ? # and a space as %2F %3F %23 and %20."
    return TreadleError(message)


def _host_to_reach(name: str) -> str:
    """`name` as it stands in a URL. A server that listens on every address, `0.0.0.0`, is reached on the loopback."""
    address = _ip_address(name)
    if address and address.is_unspecified:
        name = {4: "127.0.0.1", 6: "::1"}[address.version]
    if ":" in name:
        return f"[{name}]"
    return name


def _ip_address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None
