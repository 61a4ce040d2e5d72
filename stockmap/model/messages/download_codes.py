"""Messages about failed downloads."""

from stockmap.model.messages.message import MessageCode, Plural


class DownloadCode(MessageCode):
    """Each member is a message code with its English template."""

    UNKNOWN_SYMBOL = "Yahoo does not know this symbol: it may be mistyped or delisted."
    SYMBOL_RENAMED = (
        "Yahoo no longer knows this symbol. The company that had it now trades as {new}.",
        "RENAMED",
    )
    INVALID_SYMBOL = "This is not a symbol that Yahoo could know.", "NOT_A_SYMBOL"
    EMPTY_HISTORY = Plural(
        "Yahoo knows this symbol but has no prices for it in the last year.",
        "Yahoo knows this symbol but has no prices for it in the last {years} years.",
        "years",
    )
    HISTORY_REJECTED = "Yahoo has no prices for it: {cause}", "HISTORY_REFUSED"
    TRUNCATED_HISTORY = "Yahoo sent only a few days of its history.", "STUB_HISTORY"
    NO_FX_RATES = "Yahoo has no exchange rates for {currency}."
    EMPTY_SCREENER = "Yahoo's screener listed no stocks."
    REQUEST_FAILED = "Yahoo failed on this request ({detail})."
    REQUESTS_FAILED = "Yahoo failed on these requests."
    RATE_LIMIT = "Yahoo's rate limit was reached (too many requests). Try again later."
    OUTAGE = "Yahoo seems to have an outage ({detail}). Try again later."
    UNREACHABLE = "Could not reach Yahoo: you seem to be offline."
    PROXY_UNREACHABLE = (
        "Could not reach Yahoo through the proxy: it is down, or you are offline.",
        "PROXY_DOWN",
    )
    PROXY_AUTH_REQUIRED = (
        "Your network's proxy asks for a password. Set HTTPS_PROXY to "
        "http://name:password@proxy:port.",
        "PROXY_SIGN_IN",
    )
    PROXY_REJECTED = (
        "Your network's proxy would not connect to Yahoo (HTTP {code}).",
        "PROXY_REFUSED",
    )
    RATE_LIMIT_ON_FIRST_REQUEST = (
        "Yahoo's rate limit refused even the first request (HTTP 429). Try again in an hour. If "
        "it lasts, an update may help: install the newest stockmap (pip and uv users: upgrade "
        "yfinance).",
        "LIMITED_AT_ONCE",
    )
    UNAUTHORIZED = (
        "Yahoo no longer accepts stockmap's requests (HTTP 401). If it lasts, an update may help: "
        "install the newest stockmap (pip and uv users: upgrade yfinance).",
        "UNAUTHORISED",
    )
    FORBIDDEN = (
        "Yahoo, or a filter on your network, forbids stockmap's requests (HTTP 403). If it is the "
        "same on another network, an update may help: install the newest stockmap (pip and uv "
        "users: upgrade yfinance)."
    )
    REQUEST_REJECTED = (
        "Yahoo refused this request (HTTP {status}), though it takes others. If it lasts, an "
        "update may help: install the newest stockmap (pip and uv users: upgrade yfinance).",
        "REQUEST_REFUSED",
    )
    MALFORMED_RESPONSE = (
        "Yahoo's replies cannot be read. It may have an outage, or your network may want you to "
        "sign in. If it lasts, an update may help: install the newest stockmap (pip and uv users: "
        "upgrade yfinance).",
        "UNREADABLE",
    )
    COOKIE_BLOCKED = (
        "Yahoo wants a cookie from fc.yahoo.com, which cannot be reached from here. Allow that "
        "address in your ad blocker, DNS filter or firewall."
    )
    BROKEN_YFINANCE = (
        "yfinance, the part that talks to Yahoo, is damaged or does not fit this stockmap "
        "({error}). Install the newest stockmap afresh."
    )
    CA_BUNDLE_UNREADABLE = (
        "Cannot read the certificate file {file}. If CURL_CA_BUNDLE or REQUESTS_CA_BUNDLE names "
        "it, correct that; otherwise install stockmap afresh.",
        "NO_CERTIFICATES",
    )
    CA_BUNDLE_CORRUPT = (
        "The certificate file is damaged. Check any that CURL_CA_BUNDLE, REQUESTS_CA_BUNDLE or "
        "SSL_CERT_FILE names; otherwise install stockmap afresh.",
        "BAD_CERTIFICATES",
    )
    TEMP_DIRECTORY_UNWRITABLE = (
        "Downloads need this computer's temporary folder, which is full or cannot be written "
        "({cause}).",
        "NO_TEMPORARY_FOLDER",
    )
    COOKIE_WRITE_FAILED = (
        "Yahoo's cookie could not be kept in this computer's temporary folder ({cause}). Check "
        "that the disk has room, and restart stockmap.",
        "COOKIE_FILE",
    )
    LOCAL_FAILURE = "The download failed on this computer, not at Yahoo: {cause}."
    TLS_ERROR = (
        "Could not make a secure connection to Yahoo (curl error {code}). Check the clock, the "
        "certificates and any proxy.",
        "INSECURE",
    )
    WORKING_OFFLINE = "Working offline, so nothing could be downloaded."
    CANCELLED = "The download was cancelled."
    UPDATE_IN_PROGRESS = "Still updating.", "STILL_UPDATING"
    UPDATE_INCOMPLETE = "The update did not finish.", "NOT_UPDATED"

    # The {detail} of an outage or of a failed request
    DETAIL_HTTP_ERROR = "HTTP error {status}"
    DETAIL_TIMEOUT = "no answer in time"
    DETAIL_CONNECTION_LOST = "the connection broke"
    DETAIL_UNREADABLE_RESPONSE = "its reply could not be read"
