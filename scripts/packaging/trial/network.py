"""The mock Yahoo server behind a TLS-terminating proxy, like that of a corporate network."""

import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
import trustme

from stockmap.market_data.ticker_lists import load_list_members
from tests import mock_yahoo
from tests.factories.markets import make_market

CERTIFICATE_HOSTS = ("yahoo.com", "*.yahoo.com", "*.finance.yahoo.com")
SESSION_COOKIE = "A3=mock; Domain=.yahoo.com; Path=/; Max-Age=86400"
DAY_COUNT = 1300


@contextmanager
def run_proxied_yahoo(ca_certificate_path: Path) -> Iterator[tuple[mock_yahoo.MockYahoo, str]]:
    """Run the mock server and its proxy on the loopback interface.

    Args:
        ca_certificate_path: Receives the certificate of a temporary CA, which signs the proxy's.

    Yields:
        The mock server and the proxy's URL.
    """
    certificate_authority = trustme.CA()
    certificate_authority.cert_pem.write_to_path(ca_certificate_path)
    with (
        pytest.MonkeyPatch.context() as monkeypatch,
        ThreadingHTTPServer(("127.0.0.1", 0), ProxyHandler) as proxy,
    ):
        proxy.tls_context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        certificate_authority.issue_cert(*CERTIFICATE_HOSTS).configure_cert(proxy.tls_context)
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yahoo = mock_yahoo.MockYahoo(monkeypatch)
        try:
            _add_sp500_members(yahoo)
            yield yahoo, f"http://127.0.0.1:{proxy.server_port}"
        finally:
            yahoo.close()


def _add_sp500_members(yahoo: mock_yahoo.MockYahoo) -> None:
    """Add the index and its members, with synthetic prices correlated by their real sectors."""
    listing, _ = load_list_members("sp500")
    tickers_by_sector = listing.groupby("sector").groups
    max_sector_size = max(map(len, tickers_by_sector.values()))
    prices, synthetic_listing = make_market(
        max_sector_size * len(tickers_by_sector), DAY_COUNT, sectors=list(tickers_by_sector)
    )
    last_date = mock_yahoo.make_random_closes().index[-1]
    prices.index = pd.bdate_range(end=last_date, periods=len(prices))
    for sector, tickers in tickers_by_sector.items():
        columns = synthetic_listing.index[synthetic_listing["sector"] == sector]
        for ticker, column in zip(tickers, columns, strict=False):
            yahoo.add_stock(ticker, prices[column], name=listing.loc[ticker, "name"], sector=sector)
    yahoo.add_stock("SPY", prices.mean(axis=1), name="SPDR S&P 500 ETF Trust", type="ETF")
    yahoo.add_stock("^GSPC", prices.mean(axis=1), name="S&P 500", type="INDEX")


class ProxyHandler(BaseHTTPRequestHandler):
    """Terminates TLS, and forwards every request to the mock server regardless of its host."""

    protocol_version = "HTTP/1.1"

    def do_CONNECT(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        with (
            suppress(OSError),
            self.server.tls_context.wrap_socket(self.connection, server_side=True) as tls_socket,
        ):
            ProxyHandler(tls_socket, self.client_address, self.server)

    def do_GET(self) -> None:
        upstream = HTTPConnection(mock_yahoo.LOOPBACK, mock_yahoo.Route.port)
        request_body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        upstream.request(self.command, self.path, request_body)
        response = upstream.getresponse()
        response_body = response.read()
        self.send_response(response.status)
        self.send_header("Content-Length", str(len(response_body)))
        if self.headers["Host"] == "fc.yahoo.com":
            self.send_header("Set-Cookie", SESSION_COOKIE)
        self.end_headers()
        self.wfile.write(response_body)

    do_POST = do_GET

    def log_message(self, *args: object) -> None:
        """Suppress the request log."""
