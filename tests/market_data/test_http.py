"""Tests for `SystemSession`, using real curl against a TLS server and a proxy on 127.0.0.1.

The network guard overrides a session's proxy and certificates, so each request runs in a
subprocess.
"""

import os
import select
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import trustme

from tests.mock_yahoo import LOOPBACK

NETWORK_VARIABLE_SUFFIXES = ("_PROXY", "_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")
REQUEST_SCRIPT = """
from stockmap.market_data.http import SystemSession
try:
    print(SystemSession().get(sys.argv[1], timeout=30).text)
except Exception as error:
    print(type(error).__name__, error)
"""


class RequestHandler(BaseHTTPRequestHandler):
    """Handles GET as the origin server and CONNECT as the proxy."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "5")
        self.end_headers()
        self.wfile.write(b"hello")

    def do_CONNECT(self):
        self.server.tunnel_requests.append(self.path)
        self.send_response(self.server.connect_status)
        self.end_headers()
        if self.server.connect_status == 200:
            with socket.create_connection(self.server.upstream_address) as upstream:
                relay_until_closed(self.connection, upstream)

    def log_message(self, *args):
        pass


def relay_until_closed(downstream, upstream):
    peer_by_socket = {downstream: upstream, upstream: downstream}
    while True:
        readable_sockets, _, _ = select.select(list(peer_by_socket), [], [])
        source = readable_sockets[0]
        data = source.recv(65536)
        if not data:
            return
        peer_by_socket[source].sendall(data)


@contextmanager
def run_server(ssl_context=None):
    with ThreadingHTTPServer((LOOPBACK, 0), RequestHandler) as server:
        if ssl_context:
            server.socket = ssl_context.wrap_socket(server.socket, server_side=True)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def make_windows_store_prelude(pem):
    """Return source code that replaces the Windows root store with the certificates in `pem`."""
    return (
        "from stockmap.market_data import http\n"
        f"http._read_windows_root_certificates = lambda: {pem!r}"
    )


@pytest.fixture
def certificate_authority():
    return trustme.CA()


@pytest.fixture
def ca_bundle_path(certificate_authority, tmp_path):
    """The path of the authority's root certificate, in a directory with a non-ASCII name."""
    path = tmp_path / "김민수" / "root.pem"
    path.parent.mkdir()
    certificate_authority.cert_pem.write_to_path(path)
    return str(path)


@pytest.fixture
def tls_server(certificate_authority):
    ssl_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate_authority.issue_cert(LOOPBACK).configure_cert(ssl_context)
    with run_server(ssl_context) as server:
        yield server


@pytest.fixture
def proxy(tls_server):
    with run_server() as server:
        server.tunnel_requests = []
        server.connect_status = 200
        server.upstream_address = tls_server.server_address
        server.url = f"http://{LOOPBACK}:{server.server_port}"
        yield server


@pytest.fixture
def send_request(tls_server):
    """A function that requests `tls_server` in a subprocess, and returns the body or the error."""

    def run_request_script(prelude="", **environment_overrides):
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().endswith(NETWORK_VARIABLE_SUFFIXES)
        }
        url = f"https://{LOOPBACK}:{tls_server.server_port}/"
        command = [sys.executable, "-c", f"import sys\n{prelude}\n{REQUEST_SCRIPT}", url]
        process = subprocess.run(
            command, env=environment | environment_overrides, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        return process.stdout.strip()

    return run_request_script


def test_unknown_certificate_authority_is_rejected(send_request):
    assert send_request().startswith("CertificateVerifyError")


@pytest.mark.parametrize("variable", ["CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"])
def test_ca_bundle_from_environment_is_trusted(send_request, ca_bundle_path, variable):
    assert send_request(**{variable: ca_bundle_path}) == "hello"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux uses a CA directory")
def test_system_ca_directory_is_trusted(send_request, ca_bundle_path):
    ca_directory = str(Path(ca_bundle_path).parent)
    subprocess.run(["openssl", "rehash", ca_directory], check=True)
    assert send_request(SSL_CERT_DIR=ca_directory) == "hello"


def test_windows_root_store_is_trusted(send_request, certificate_authority):
    prelude = make_windows_store_prelude(b"\n" + certificate_authority.cert_pem.bytes())
    assert send_request(prelude) == "hello"


def test_malformed_windows_certificate_falls_back_to_ca_bundle(send_request, ca_bundle_path):
    prelude = make_windows_store_prelude(ssl.DER_cert_to_PEM_cert(b"no certificate").encode())
    assert send_request(prelude, CURL_CA_BUNDLE=ca_bundle_path) == "hello"
    assert send_request(prelude).startswith("CertificateVerifyError")


def test_ca_bundle_path_outside_windows_code_page_is_supported(send_request, ca_bundle_path):
    cp1252_prelude = f"""
import certifi, ssl, types
certifi.where = lambda: {ca_bundle_path!a}
ssl.get_default_verify_paths = lambda: types.SimpleNamespace(cafile=None, openssl_cafile=None)
from curl_cffi import curl
curl.sys = types.SimpleNamespace(platform="win32")
curl.locale = types.SimpleNamespace(getpreferredencoding=lambda _: "cp1252")
"""
    assert send_request(cp1252_prelude) == "hello"
    base_class_prelude = "from stockmap.market_data import http; http.SystemSession = http.Session"
    assert send_request(cp1252_prelude + base_class_prelude).startswith("UnicodeEncodeError")


def test_corrupt_ca_bundle_raises_curl_error_77(send_request, tmp_path):
    corrupt_path = tmp_path / "bad.pem"
    corrupt_path.write_text("not a certificate")
    assert "(77)" in send_request(make_windows_store_prelude(b""), CURL_CA_BUNDLE=str(corrupt_path))


@pytest.mark.parametrize("is_bypassed", [False, True])
@pytest.mark.parametrize("config_source", ["environment", "system"])
def test_proxy_is_used_unless_bypassed(
    send_request, ca_bundle_path, proxy, config_source, is_bypassed
):
    if config_source == "environment":
        bypassed_host = LOOPBACK if is_bypassed else "example.invalid"
        output = send_request(
            CURL_CA_BUNDLE=ca_bundle_path, HTTPS_PROXY=proxy.url, NO_PROXY=bypassed_host
        )
    else:  # urllib reads the Windows registry and the macOS settings through these functions
        prelude = f"""
import urllib.request
urllib.request.getproxies = lambda: {{"https": {proxy.url!r}}}
urllib.request.proxy_bypass = lambda host: {is_bypassed} and host == {LOOPBACK!r}
"""
        output = send_request(prelude, CURL_CA_BUNDLE=ca_bundle_path)
    assert output == "hello" and len(proxy.tunnel_requests) == (0 if is_bypassed else 1)


@pytest.mark.parametrize("status", [403, 407])
def test_curl_error_message_contains_proxy_status(send_request, proxy, status):
    proxy.connect_status = status
    assert f"CONNECT tunnel failed, response {status}" in send_request(HTTPS_PROXY=proxy.url)
