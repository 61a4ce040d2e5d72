"""The table of stock exchanges, and lookups by code, name, location and currency."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from stockmap.model.money import get_major_currency
from stockmap.utils.formatting import fold_text
from stockmap.utils.locales import SOURCE_LANGUAGE, get_language, get_locale_data

# Columns: Yahoo suffix | suffix of the exchange whose calendar it shares | price currency |
# closing hour in UTC, in winter | MIC, then brokers' codes and names | aliases (index symbols,
# time zones and values of a listing's `market`). A secondary venue has no codes, because a stock
# that a broker traded there is priced on its main exchange.
_EXCHANGE_TABLE = """
- | - | USD | 21 | XNYS XNAS XASE ARCX US USA NASDAQ NASDAQGS NASDAQGM NASDAQCM NYSE AMEX ARCA
    NYSEARCA NYSEAMERICAN NYSEMKT BATS CBOE OTC OTCMKTS UW UQ NEWYORKSTOCKEXCHANGEINC XNGS XNMS
    XNCM XCBO IEXG OTCM PINX PINK NDQ NSY NSDQ NAS NYS NYQ NMS NGM NCM PCX ISLAND
    | America/New_York, America/Chicago, United States, ^GSPC, ^DJI, ^IXIC, ^NDX, ^RUT
CBT | - | USD | 21 | |
CME | - | USD | 21 | |
CMX | - | USD | 21 | |
NYB | - | USD | 21 | |
NYM | - | USD | 21 | |
TO | TO | CAD | 21 | XTSE TSX CAN TOR CT TORONTOSTOCKEXCHANGE | ^GSPTSE, America/Toronto, Canada
V | TO | CAD | 21 | XTSX TSXV CVE VENTURE TSXVENTURE |
NE | TO | CAD | 21 | NEOE NEO AEQLIT CBOECANADA |
CN | TO | CAD | 21 | XCNQ CNSX CNQ |
MX | MX | MXN | 21 | XMEX BMV MEXI BOLSAMEXICANADEVALORES | ^MXX, America/Mexico_City, Mexico
SA | SA | BRL | 21 | BVMF B3 BOVESPA BZ BMFBOVESPA XBSP | ^BVSP, America/Sao_Paulo, Brazil
BA | BA | ARS | 20 | XBUE | ^MERV, America/Argentina/Buenos_Aires, Argentina
SN | SN | CLP | 19 | XSGO | America/Santiago, Chile
CL | CL | COP | 21 | XBOG | America/Bogota, Colombia
CR | CR | VES | 17 | BVCA XCAR | America/Caracas, Venezuela
L | L | GBp | 16.5 | XLON AIMX AIM UK LN LSE LON LSEETF LONDONSTOCKEXCHANGE
    | ^FTSE, ^FTMC, ^FTAS, Europe/London, United Kingdom, London
IL | L | USD | 16.5 | XLON LSEIOB1 IOB |
AQ | L | GBp | 16.5 | |
XC | L | GBp | 16.5 | |
IR | IR | EUR | 16.5 | XDUB XMSM ISED IRISHSTOCKEXCHANGEALLMARKET | Europe/Dublin, Ireland
DE | DE | EUR | 16.5 | XETR XETA XET GER GY GR XETRA ETR IBIS IBIS2 DEUTSCHEBOERSEXETRA
    | ^GDAXI, ^MDAXI, Europe/Berlin, Germany
F | DE | EUR | 16.5 | XFRA FRAB FRA FWB FWB2 FRANKFURT |
BE | DE | EUR | 16.5 | XBER BERLIN |
BM | DE | EUR | 16.5 | |
DU | DE | EUR | 16.5 | XDUS DUSSELDORF |
HM | DE | EUR | 16.5 | XHAM HAMBURG |
HA | DE | EUR | 16.5 | XHAN |
MU | DE | EUR | 16.5 | XMUN MUNICH |
SG | DE | EUR | 16.5 | XSTU SWB STUTTGART |
PA | PA | EUR | 16.5 | XPAR PAR FP EPA SBF EURONEXTPARIS NYSEEURONEXTEURONEXTPARIS
    | ^FCHI, ^N100, ^STOXX50E, ^STOXX, Europe/Paris, Eurozone, France
AS | PA | EUR | 16.5 | XAMS EAM AMS AEB EURONEXTAMSTERDAM | ^AEX, Europe/Amsterdam, Netherlands
BR | PA | EUR | 16.5 | XBRU ENEXTBE EBR EURONEXTBRUSSELS NYSEEURONEXTEURONEXTBRUSSELS
    | ^BFX, Europe/Brussels, Belgium
LS | PA | EUR | 16.5 | XLIS BVL ELI EURONEXTLISBON NYSEEURONEXTEURONEXTLISBON
    | Europe/Lisbon, Portugal
NX | PA | EUR | 16.5 | |
XD | PA | EUR | 16.5 | |
MI | MI | EUR | 16.5 | XMIL IM MIL BIT MTAA ETFP BVME BVMEETF MILAN MILANO BORSAITALIANA
    | Europe/Rome, Italy
TI | MI | EUR | 16.5 | |
MC | MC | EUR | 16.5 | XMAD BMEX SM BM MAD MCE BME BOLSADEMADRID | ^IBEX, Europe/Madrid, Spain
SW | SW | CHF | 16.5 | XSWX SIX SWX XVTX VIRTX EBS SWISS SIXSWISSEXCHANGE
    | ^SSMI, Europe/Zurich, Switzerland
VI | VI | EUR | 16.5 | XWBO XVIE VSE VIE WIENERBOERSEAG | ^ATX, Europe/Vienna, Austria
ST | ST | SEK | 16.5 | XSTO STO OMXSTO SFB NASDAQOMXNORDIC | ^OMX, Europe/Stockholm, Sweden
HE | HE | EUR | 16.5 | XHEL HEX HEL OMXHEX NASDAQOMXHELSINKILTD | ^OMXH25, Europe/Helsinki, Finland
CO | CO | DKK | 16 | XCSE CPH OMXCOP OMXNORDICEXCHANGECOPENHAGENAS | Europe/Copenhagen, Denmark
OL | OL | NOK | 15.5 | XOSL OSE OMXNO OSLO OSL OSLOBORSASA | Europe/Oslo, Norway
IC | IC | ISK | 15.5 | XICE | Atlantic/Reykjavik, Iceland
TL | TL | EUR | 14 | XTAL | Europe/Tallinn, Estonia
RG | RG | EUR | 14 | XRIS | Europe/Riga, Latvia
VS | VS | EUR | 14 | XLIT XVIL | Europe/Vilnius, Lithuania
WA | WA | PLN | 16 | XWAR GPW WSE | Europe/Warsaw, Poland
PR | PR | CZK | 15.5 | XPRA | Europe/Prague, Czechia
BD | BD | HUF | 16 | XBUD BUX | Europe/Budapest, Hungary
RO | RO | RON | 16 | XBSE BVB | Europe/Bucharest, Romania
AT | AT | EUR | 15.5 | ASEX XATH ATHEX | Europe/Athens, Greece
IS | IS | TRY | 15 | XIST BIST ISTANBULSTOCKEXCHANGE | Europe/Istanbul, Turkey
ME | ME | RUB | 16 | MISX MOEX | Europe/Moscow, Russia
TA | TA | ILA | 15.5 | XTAE TASE TLV TELAVIVSTOCKEXCHANGE | Asia/Jerusalem, Israel
JO | JO | ZAc | 15 | XJSE JSE JOHANNESBURGSTOCKEXCHANGE | Africa/Johannesburg, South Africa
CA | CA | EGP | 12.5 | XCAI | Africa/Cairo, Egypt
SR | SR | SAR | 12 | XSAU SAUDI TADAWUL | Asia/Riyadh, Saudi Arabia
AE | AE | AED | 11 | XDFM | Asia/Dubai, United Arab Emirates
QA | QA | QAR | 10 | DSMD XQAT | Asia/Qatar, Qatar
KW | KW | KWF | 10 | XKUW | Asia/Kuwait, Kuwait
KA | KA | PKR | 10.5 | XKAR | Asia/Karachi, Pakistan
CM | CM | LKR | 9 | XCOL | Asia/Colombo, Sri Lanka
NS | NS | INR | 10 | XNSE NSE NATIONALSTOCKEXCHANGEOFINDIA | ^NSEI, Asia/Kolkata, India
BO | NS | INR | 10 | XBOM BSE BOM BOMBAY | ^BSESN
BK | BK | THB | 9.5 | XBKK SET | Asia/Bangkok, Thailand
SI | SI | SGD | 9 | XSES SGX SINGAPOREEXCHANGE | ^STI, Asia/Singapore, Singapore
KL | KL | MYR | 9 | XKLS KLSE BURSA | ^KLSE, Asia/Kuala_Lumpur, Malaysia
JK | JK | IDR | 9 | XIDX IDX | ^JKSE, Asia/Jakarta, Indonesia
HK | HK | HKD | 8 | XHKG HK HKEX HKG SEHK HONGKONGEXCHANGESANDCLEARINGLTD
    | ^HSI, ^HSCE, Asia/Hong_Kong, Hong Kong
VN | VN | VND | 8 | XSTC HOSE | Asia/Ho_Chi_Minh, Vietnam
PS | PS | PHP | 7 | XPHS | Asia/Manila, Philippines
SS | SS | CNY | 7 | XSHG SEHKNTL SHANGHAI SH SSE SHA SHANGHAISTOCKEXCHANGE
    | ^SSEC, Asia/Shanghai, China
SZ | SS | CNY | 7 | XSHE SEHKSZSE SHENZHEN SZ SZSE SHE SHENZHENSTOCKEXCHANGE |
KS | KS | KRW | 6.5 | XKRX KOSPI KOREAEXCHANGESTOCKMARKET
    | ^KS11, ^KS200, Asia/Seoul, Korea, South Korea, KRX, KR
KQ | KS | KRW | 6.5 | XKOS KOSDAQ KOREAEXCHANGEKOSDAQ | ^KQ11
T | T | JPY | 6.5 | XTKS JP JT TYO TSEJ TOKYOSTOCKEXCHANGE | ^N225, Asia/Tokyo, Japan, Tokyo
TW | TW | TWD | 5.5 | XTAI TT TWSE TPE TAIWANSTOCKEXCHANGE | ^TWII, Asia/Taipei, Taiwan
TWO | TW | TWD | 5.5 | ROCO TPEX GRETAI TAIPEIEXCHANGE |
AX | AX | AUD | 5 | XASX AU ASX ASXALLMARKETS | ^AXJO, ^AORD, Australia/Sydney, Australia
XA | AX | AUD | 5 | |
NZ | NZ | NZD | 4 | XNZE NZX NZE NEWZEALANDEXCHANGELTD | ^NZ50, Pacific/Auckland, New Zealand
"""

# The suffix of each country's main exchange, by ISIN country code.
_COUNTRY_SUFFIX_TABLE = """US= CA=TO MX=MX BR=SA AR=BA CL=SN GB=L DE=DE FR=PA NL=AS BE=BR PT=LS
    IT=MI ES=MC CH=SW
    AT=VI SE=ST FI=HE DK=CO NO=OL IS=IC EE=TL LV=RG LT=VS PL=WA CZ=PR HU=BD RO=RO GR=AT TR=IS IL=TA
    ZA=JO EG=CA SA=SR AE=AE QA=QA KW=KW IN=NS TH=BK SG=SI MY=KL ID=JK HK=HK VN=VN PH=PS KR=KS JP=T
    CN=SS TW=TW AU=AX NZ=NZ"""
SUFFIX_BY_COUNTRY = {pair[:2]: pair[3:] for pair in _COUNTRY_SUFFIX_TABLE.split()}

# Exchanges' names in scripts without word boundaries. Hong Kong is first, because the names of
# Stock Connect contain a mainland city too.
_NATIVE_NAME_REGEX_BY_SUFFIX = {
    "HK": "港|홍콩",
    "SS": "上海|沪",
    "SZ": "深",
    "T": "東証|東京",
    "KS": "코스피|유가증권",
    "KQ": "코스닥",
    "": "美股|米国|미국|뉴욕|나스닥",
}


@dataclass(frozen=True)
class Exchange:
    """A stock exchange with its trading calendar, currency and closing time."""

    suffix: str  # Yahoo's; "" in the US
    calendar: str  # equal for exchanges that close on the same days
    currency: str  # of most of its prices; "" if there is none
    close_hour_utc: float  # in winter
    codes: tuple[str, ...] = field(default=(), hash=False)  # its MIC first, if any
    aliases: tuple[str, ...] = field(default=(), hash=False)

    @property
    def country(self) -> str:
        """The country's English name, or "" if it has none."""
        calendar_exchange = EXCHANGE_BY_SUFFIX.get(self.calendar, self)
        aliases = (*self.aliases, *calendar_exchange.aliases)
        return next((alias for alias in aliases if not re.search("[/^]|Eurozone", alias)), "")

    @property
    def display_country(self) -> str:
        """The country's name in the active language, or "" if it has none."""
        if get_language() == SOURCE_LANGUAGE:
            return self.country
        names = (
            get_locale_data().territories[code]
            for code, suffix in SUFFIX_BY_COUNTRY.items()
            if EXCHANGE_BY_SUFFIX[suffix].country == self.country
        )
        return next(names, self.country)

    @property
    def closes_late(self) -> bool:
        """Whether its close is nearer to the end of the day in UTC than to the start."""
        return self.close_hour_utc > 12


def normalize_exchange_code(name: str) -> str:
    """Return `name` in uppercase, with only ASCII letters and digits."""
    return re.sub("[^A-Z0-9]", "", name.upper())


def _parse_exchange(entry: str) -> Exchange:
    suffix, calendar, currency, close_hour, codes, alias_text = (
        cell.strip() for cell in entry.split("|")
    )
    aliases = tuple(filter(None, alias_text.split(", ")))
    return Exchange(
        suffix.strip("-"), calendar, currency, float(close_hour), (*codes.split(),), aliases
    )


EXCHANGE_BY_SUFFIX = {
    exchange.suffix: exchange
    for exchange in map(_parse_exchange, re.sub(r"\n +", " ", _EXCHANGE_TABLE).strip().splitlines())
}
NEW_YORK = EXCHANGE_BY_SUFFIX[""]
KOREA = EXCHANGE_BY_SUFFIX["KS"]
CRYPTO_EXCHANGE = Exchange("", "coins", "", 24, aliases=("UTC",))
EXCHANGE_BY_CODE = {
    code: exchange for exchange in reversed(EXCHANGE_BY_SUFFIX.values()) for code in exchange.codes
}
_EXCHANGE_BY_ALIAS = {
    name.upper(): exchange
    for exchange in (*EXCHANGE_BY_SUFFIX.values(), CRYPTO_EXCHANGE)
    for name in exchange.aliases
}
_EXCHANGE_BY_CITY = {
    normalize_exchange_code(name.rpartition("/")[2]): exchange
    for name, exchange in _EXCHANGE_BY_ALIAS.items()
}


def find_exchange(name: str) -> Exchange | None:
    """Look up an exchange by location, time zone or index symbol, else by code or suffix."""
    if not name:
        return None
    if exchange := _EXCHANGE_BY_ALIAS.get(name.upper()):
        return exchange
    if name[0] == "^":
        return None
    return EXCHANGE_BY_CODE.get(normalize_exchange_code(name)) or EXCHANGE_BY_SUFFIX.get(
        name.upper()
    )


@lru_cache(1000)
def infer_exchange(text: str) -> Exchange | None:
    """Infer an exchange from its code, a country code or a name such as Nasdaq Stockholm."""
    if exact_match := EXCHANGE_BY_CODE.get(normalize_exchange_code(text)):
        return exact_match
    if text in SUFFIX_BY_COUNTRY:
        return EXCHANGE_BY_SUFFIX[SUFFIX_BY_COUNTRY[text]]
    for suffix, regex in _NATIVE_NAME_REGEX_BY_SUFFIX.items():
        if re.search(regex, text):
            return EXCHANGE_BY_SUFFIX[suffix]
    tokens = re.findall("[A-Z0-9]+", fold_text(text).upper())
    phrases = [*map("".join, pairwise(tokens)), *(token for token in tokens if len(token) > 2)]
    codes, cities = (
        [table[phrase] for phrase in phrases if phrase in table]
        for table in (EXCHANGE_BY_CODE, _EXCHANGE_BY_CITY)
    )
    # One company may run the exchanges of several countries.
    matches = [item for item in codes if not cities or item.calendar == cities[0].calendar] + cities
    # American companies run exchanges elsewhere too.
    if non_us_matches := [exchange for exchange in matches if exchange is not NEW_YORK]:
        return non_us_matches[0]
    return (
        NEW_YORK if matches and not {"EUROPE", "EURONEXT", "OMX", "NORDIC"} & set(tokens) else None
    )


@lru_cache(1000)
def find_exchanges_by_currency(currency: str) -> list[Exchange]:
    """Return the main exchange of each country that quotes prices in `currency`."""
    currency = get_major_currency(currency)
    if currency == "USD":
        return [NEW_YORK]
    candidates = [
        exchange
        for exchange in EXCHANGE_BY_SUFFIX.values()
        if get_major_currency(exchange.currency) == currency
    ]
    return [
        exchange
        for exchange in candidates
        if exchange.calendar == exchange.suffix or exchange.suffix in SUFFIX_BY_COUNTRY.values()
    ]


def has_asynchronous_closes(exchanges: Iterable[Exchange]) -> bool:
    """Return whether closes differ by over 3 hours, so that news is priced on different days."""
    hours = {exchange.close_hour_utc for exchange in exchanges}
    return bool(hours) and max(hours) - min(hours) > 3
