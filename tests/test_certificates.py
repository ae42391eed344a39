"""The certificate authority in `SSL_CERT_FILE`."""

import ssl
import subprocess

import pytest

from tests.support.driver import Driver
from tests.support.server import ModelServer, OllamaHandler
from treadle.config import Config, McpServer
from treadle.tools.mcp.servers import McpTools


@pytest.fixture
def authority(tmp_path, monkeypatch):
    """A self-signed certificate that `SSL_CERT_FILE` names, with its key beside it."""
    pem = tmp_path / "ca.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=box -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", pem.with_suffix(".key"), "-out", pem], check=True, capture_output=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    return pem


@pytest.fixture
def secure_server(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(authority, authority.with_suffix(".key"))

    class Handler(OllamaHandler):
        def post(self, body):
            if self.path == "/mcp":
                self.whole({}, 401)
            else:
                super().post(body)

    class SecureServer(ModelServer):
        def get_request(self):
            connection, address = super().get_request()
            return context.wrap_socket(connection, server_side=True), address

    with SecureServer(handler=Handler) as server:
        server.url = server.url.replace("http:", "https:")
        yield server


async def test_a_model_server_is_trusted_by_a_file_saved_on_windows(project, secure_server, authority):
    authority.write_bytes(b"\xef\xbb\xbf" + authority.read_bytes().replace(b"\n", b"\r\n"))
    async with Driver(project, secure_server) as driver:
        assert (await driver.ask()).reason == "done"


async def test_an_mcp_server_is_trusted_too(secure_server):
    notices = []
    mcp = McpTools(Config(mcp={"box": McpServer(url=f"{secure_server.url}/mcp")}), notices.append)
    await mcp.tools()
    await mcp.close()
    assert "it answered 401" in notices[0]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda pem: pem.unlink(), "cannot be read: No such file"),
        (lambda pem: pem.write_bytes(ssl.PEM_cert_to_DER_cert(pem.read_text())), "is not a PEM certificate"),
        (lambda pem: pem.write_text(pem.read_text(), "utf-16"), "is not a PEM certificate"),
    ],
    ids=["missing", "DER", "UTF-16"],
)
async def test_a_file_that_cannot_be_used_is_named(project, secure_server, authority, spoil, cause):
    spoil(authority)
    async with Driver(project, secure_server) as driver:
        finished = await driver.ask()
    assert finished.message.startswith(f"SSL_CERT_FILE names {authority}, which {cause}")
