"""An HTTP session that uses the operating system's proxy settings and CA certificates."""

import os
import ssl
import sys
import urllib.request
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import certifi
from curl_cffi import CurlECode, CurlOpt
from curl_cffi.requests import Response, Session, exceptions

_CURLSSLOPT_NATIVE_CA = 1 << 4
_LINUX_CA_DIRECTORY = "/etc/ssl/certs"


class SystemSession(Session[Response]):
    """A session with the system's proxy and certificates. Plain curl reads only the environment.

    Raises:
        OSError: If the CA bundle file cannot be read.
    """

    def __init__(self) -> None:
        self._ca_bundle = _get_ca_bundle_path().read_bytes()
        # On Windows, curl_cffi cannot encode a path outside the system code page. It therefore gets
        # the bundle's contents, and an empty path that prevents it from setting its default.
        curl_options: dict[CurlOpt, Any] = {CurlOpt.CAINFO: b""}
        if sys.platform == "darwin":
            curl_options[CurlOpt.SSL_OPTIONS] = _CURLSSLOPT_NATIVE_CA
        elif sys.platform != "win32":  # a bundled Python lacks the path of the system CA directory
            curl_options[CurlOpt.CAPATH] = os.environ.get("SSL_CERT_DIR") or _LINUX_CA_DIRECTORY
        super().__init__(impersonate="chrome", curl_options=curl_options)
        self.verify = True  # overrides the path that the base class has read from the environment
        self._set_ca_bundle(self._ca_bundle + _read_windows_root_certificates())

    def request(self, method: Any, url: str, *args: Any, **options: Any) -> Response:
        """Send a request through the system proxy for `url`, if there is one."""
        if proxy := get_proxy(url):
            options["proxies"] = {f"all://{urlsplit(url).hostname}": proxy}
        active_bundle = self.curl_options[CurlOpt.CAINFO_BLOB]
        try:
            return super().request(method, url, *args, **options)
        except exceptions.SSLError as error:
            if error.code != CurlECode.SSL_CACERT_BADFILE or active_bundle == self._ca_bundle:
                raise
        # The Windows store can contain certificates that curl cannot parse, and one of them
        # invalidates the whole bundle, so retry without the store.
        self._set_ca_bundle(self._ca_bundle)
        return super().request(method, url, *args, **options)

    def _set_ca_bundle(self, pem_bundle: bytes) -> None:
        bundle_options: dict[CurlOpt, Any] = {
            CurlOpt.CAINFO_BLOB: pem_bundle,
            CurlOpt.PROXY_CAINFO_BLOB: pem_bundle,
        }
        self.curl_options = self.curl_options | bundle_options


def get_proxy(url: str) -> str | None:
    """Return the proxy for `url` from the environment, or else the Windows or macOS settings.

    The result is not cached, because those settings can change at any time.
    """
    url_parts = urlsplit(url)
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url_parts.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(url_parts.hostname or ""):
        return None
    return proxy


def _get_ca_bundle_path() -> Path:
    configured_path = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    # Python's default path honours SSL_CERT_FILE.
    return Path(configured_path or ssl.get_default_verify_paths().cafile or certifi.where())


def _read_windows_root_certificates() -> bytes:
    """Return the Windows root store as PEM, or no bytes on other platforms.

    curl's native support for the store is not used, because under Wine it trusts every authority.
    """
    pem_certificates: list[bytes] = []
    if sys.platform == "win32":
        for der_certificate, _, purposes in ssl.enum_certificates("ROOT"):
            if purposes is True or ssl.Purpose.SERVER_AUTH.oid in (purposes or ()):
                pem_certificates.append(b"\n" + ssl.DER_cert_to_PEM_cert(der_certificate).encode())
    return b"".join(pem_certificates)
