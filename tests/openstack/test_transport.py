"""The real transport, against small servers on loopback."""

import asyncio
import datetime
import ipaddress
import socket
import ssl
from contextlib import asynccontextmanager, suppress

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from yarl import URL

from heatproof.openstack.aiohttp_transport import AiohttpTransport, Tls, proxy_for
from heatproof.openstack.errors import BadCloudConfig
from heatproof.openstack.transport import NoReply, NotSent

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"
HANG_UP, SILENCE = b"", None


@asynccontextmanager
async def server(*answers, tls=None):
    """Yields its address, and a list of (client's port, request line) that grows."""
    answers, seen = list(answers), []

    async def serve(reader, writer):
        with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, OSError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                seen.append((writer.get_extra_info("peername")[1], head.splitlines()[0].decode()))
                if (answer := answers.pop(0)) is not SILENCE:
                    writer.write(answer)
                    if answer != OK:
                        break
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls) as listener:
        yield f"127.0.0.1:{listener.sockets[0].getsockname()[1]}", seen


async def get(url, tls=None, variables=None, timeout_s=30):
    async with AiohttpTransport(tls or Tls(), variables or {}) as transport:
        return await transport.send("GET", url, {}, None, timeout_s)


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_a_write_on_a_kept_connection_that_breaks_is_not_resent(method):
    async def scenario():
        async with server(OK, HANG_UP, OK) as (address, seen), AiohttpTransport(Tls(), {}) as http:
            await http.send("GET", f"http://{address}/a%2Fb", {}, None, 30)
            with pytest.raises(NoReply):
                await http.send(method, f"http://{address}/", {}, None, 30)
            return seen

    (first_port, first), (second_port, second) = asyncio.run(scenario())
    assert first_port == second_port
    assert (first, second) == ("GET /a%2Fb HTTP/1.1", f"{method} / HTTP/1.1")


@pytest.mark.parametrize("answer", [SILENCE, OK[:-1], b"not http\r\n\r\n"])
def test_silence_or_half_a_reply_is_no_reply(answer):
    async def scenario():
        async with server(answer) as (address, _):
            await get(f"http://{address}/", timeout_s=1)

    with pytest.raises(NoReply):
        asyncio.run(scenario())


def test_a_refused_connection_was_not_sent():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(NotSent, match="connection refused"):
            asyncio.run(get(f"http://127.0.0.1:{closed.getsockname()[1]}/"))


@pytest.mark.parametrize("url", ["127.0.0.1/v3", "http://", "http://127.0.0.1:port/"])
def test_a_malformed_address_was_not_sent(url):
    with pytest.raises(NotSent, match="not an http"):
        asyncio.run(get(url))


def test_a_redirect_is_not_followed():
    async def scenario():
        async with server(b"HTTP/1.1 302 Found\r\nLocation: /b\r\n\r\n", OK) as (address, _):
            return await get(f"http://{address}/")

    assert asyncio.run(scenario()).status == 302


def test_requests_go_through_the_proxy():
    async def scenario():
        async with server() as (cloud, _), server(OK) as (proxy, seen):
            await get(f"http://{cloud}/v3", variables={"http_proxy": proxy})
            assert [line for _, line in seen] == [f"GET http://{cloud}/v3 HTTP/1.1"]

    asyncio.run(scenario())


@pytest.mark.parametrize(("url", "no_proxy", "proxied"), [
    ("https://api.cloud.example", "", True),
    ("https://api.cloud.example", "other, .cloud.example", False),
    ("https://api.cloud.example", "loud.example", True),
    ("https://api.cloud.example:5000", "cloud.example:5000", False),
    ("https://192.0.2.7", "192.0.2.0/24", False),
    ("https://192.0.2.7", "*", False),
    ("http://192.0.2.7", "", False),
])  # fmt: skip
def test_proxy_variables(url, no_proxy, proxied):
    proxy = proxy_for(URL(url), {"HTTPS_PROXY": "proxy.example:3128", "no_proxy": no_proxy})
    assert proxy == ("http://proxy.example:3128" if proxied else None)


@pytest.fixture
def pem(tmp_path):
    """A key and a self-signed certificate for 127.0.0.1, in one file."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([address]), critical=False)
        .sign(key, hashes.SHA256())
    )
    form = serialization.Encoding.PEM
    private = key.private_bytes(
        form, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path = tmp_path / "test.pem"
    path.write_bytes(private + certificate.public_bytes(form))
    return str(path)


def get_over_tls(pem, tls, verify_client=ssl.CERT_NONE):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pem)
    context.load_cert_chain(pem)
    context.verify_mode = verify_client

    async def scenario():
        async with server(OK, tls=context) as (address, _):
            return (await get(f"https://{address}/", tls)).status

    return asyncio.run(scenario())


def test_a_certificate_is_checked_unless_the_user_says_not_to(pem):
    with pytest.raises(NotSent, match=r"TLS certificate.*OS_CACERT"):
        get_over_tls(pem, Tls())
    assert get_over_tls(pem, Tls(ca_bundle=pem)) == 200
    assert get_over_tls(pem, Tls(verify=False)) == 200
    with pytest.raises(BadCloudConfig, match="CA bundle"):
        get_over_tls(pem, Tls(ca_bundle=f"{pem}.missing"))


def test_a_client_certificate_is_presented(pem):
    assert get_over_tls(pem, Tls(ca_bundle=pem, certificate=pem), ssl.CERT_REQUIRED) == 200
    with pytest.raises((NotSent, NoReply)):
        get_over_tls(pem, Tls(ca_bundle=pem), ssl.CERT_REQUIRED)
