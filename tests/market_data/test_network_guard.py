"""Tests for the network guard. They open no connection except to the mock server."""

import sys
from unittest import mock

import pytest
from curl_cffi import Curl, CurlOpt, requests

from tests import mock_yahoo


@pytest.mark.parametrize(
    ("event", "args"),
    [
        ("socket.connect", (None, ("elsewhere.invalid", 443))),
        ("socket.sendto", (None, ("elsewhere.invalid", 53))),
        ("socket.getaddrinfo", ("elsewhere.invalid", 443, 0, 0, 0)),
    ],
)
def test_socket_event_for_external_host_is_rejected(event, args):
    with pytest.raises(OSError, match="Tests may reach"):
        sys.audit(event, *args)  # raises only the audit event, without creating a socket


def test_curl_url_for_external_host_is_rejected():
    with pytest.raises(OSError, match="Tests may reach"):
        Curl.setopt(mock.Mock(), CurlOpt.URL, b"https://elsewhere.invalid/")


def test_mock_server_responds_and_logs_requests(yahoo):
    url = f"http://{mock_yahoo.LOOPBACK}:{mock_yahoo.Route.port}/v8/finance/chart/KO"
    yahoo.add_stock("KO")
    yahoo.inject_rate_limit(after=1, times=1)
    assert [requests.get(url).status_code for _ in range(3)] == [200, 429, 200]
    assert yahoo.get_requested_symbols("chart") == ["KO"] * 3
