"""The server's socket and its life."""

import ipaddress
import signal
import socket
from pathlib import Path

import uvicorn
from starlette.applications import Starlette

from treadle.errors import TreadleError

MAX_CONNECTIONS = 500


class Listener:
    """Binds when it is made, so that a busy port or a bad certificate is reported before anything else is printed."""

    def __init__(
        self, app: Starlette, host: str, port: int, cert: Path | None, key: Path | None, insecure: bool
    ) -> None:
        self.config = _config(app, cert, key)
        try:
            found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
            over_ipv4 = [each for each in found if each[0] == socket.AF_INET]
            family, *_, address = (over_ipv4 or found)[0]
            if not (ipaddress.ip_address(address[0]).is_loopback or cert or insecure):
                raise TreadleError(
                    f"Other machines can reach {host}, and plain HTTP shows them the keys. "
                    "Keep to loopback and use an SSH tunnel, give --cert and --cert-key, or pass --insecure."
                )
            self.socket = socket.create_server(address, family=family)
        except (OSError, UnicodeError) as error:
            raise TreadleError(f"Cannot listen on {host}:{port}: {error}. Choose another --port or --host.") from None
        # Headers and body are written apart, and would otherwise wait on each other's acknowledgement.
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        if ":" in host:
            host = f"[{host}]"
        scheme = "https" if self.config.is_ssl else "http"
        return f"{scheme}://{host}:{port}"

    def run(self) -> None:
        # Commands have sessions of their own, so a closed terminal would leave them running unless we stop in order.
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGINT))
        _Server(self.config).run([self.socket])


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        assert isinstance(self.config.app, Starlette)
        self.config.app.state.stopping.set()
        await super().shutdown(sockets)


def _config(app: Starlette, cert: Path | None, key: Path | None) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        ssl_certfile=cert,
        ssl_keyfile=key,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=3,
        # The limit on guesses goes by address, so a client must not be able to claim another.
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        ws="none",
        log_level="error",
    )
    try:
        config.load()
    except OSError as error:
        raise TreadleError(f"Cannot use the certificate: {error}. Give --cert and --cert-key as PEM files.") from None
    return config
