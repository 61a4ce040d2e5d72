"""Widely held symbols that the bundled indices lack, as evidence of a file's market.

The lists have no names, so an entry shows only that an exchange has such a symbol. A symbol of
another exchange that also trades in the US is in the US list too.
"""

from functools import lru_cache

from stockmap.catalog.security_index import load_index_members
from stockmap.model.symbols import US_MUTUAL_FUND_PATTERN

_COIN_TEXT = """AAVE ADA ALGO ATOM AVAX BCH BNB BTC DOGE DOT ETC ETH HBAR LINK LTC MATIC NEAR PEPE
    SHIB SOL SUI TON TRX UNI USDC USDT XLM XMR XRP XTZ"""
COIN_SYMBOLS = frozenset(_COIN_TEXT.split())

_SYMBOL_TEXT_BY_SUFFIX = {
    "": """ACWI AEM AFRM AGG AGL AMC AMLP AQN ARKG ARKK ARKW ASTS ASX ATOM AVDE AVDV AVEM AVGE AVUS
        AVUV BABA BAM BB BCE BCH BHP BIDU BIL BITO BIV BLV BMO BN BND BNDW BNDX BNS BP BSV BTI CCO
        CHWY CM CNQ CNR COWZ CP CVE CVNA DFAC DFAI DFAX DFIV DFSV DGRO DGRW DIA DIVO DKNG DOL DVY
        EDV EEM EFA EMA EMB ENB EPD ESGV ET FBND FBTC FNDA FNDF FNDX FNV FTEC FTS GBTC GDX GLD GLDM
        GME GOVT GRAB HDB HDV HIMS HOOD HYG IAU IBB IBIT IBN ICLN IEF IEFA IEMG IMO INFY IONQ ITOT
        IUSB IVV IVW IWB IWD IWF IWM IWR IXUS JAAA JD JEPI JEPQ JOBY JPST LCID LINK LQD LTC MAIN
        MARA MFC MGK MIN MPLX MSTR MSTY MTUM MUB NEAR NET NIO NOBL NTR NU NVO OKLO PFF PINS PLUG
        QQQI QQQM QSR QUAL QYLD RBLX RDDT RIO RIOT RIVN RKLB ROKU RSP RY SCHA SCHB SCHC SCHE SCHF
        SCHG SCHH SCHM SCHO SCHP SCHR SCHV SCHX SCHY SCHZ SDY SE SGOV SHOP SHV SHY SLF SLV SMH SNAP
        SNOW SOFI SONY SOXL SOXX SPAB SPDW SPEM SPHD SPLG SPMO SPOT SPTM SPYD SPYG SPYI SPYM SPYV SQ
        SQQQ SU SUI SUN TD TIP TLS TLT TM TQQQ TRI TRP TRX TSM TWLO UPRO UPST USFR VALE VB VBK VBR
        VCIT VCSH VDC VDE VEU VGIT VGLT VGSH VGT VHT VIG VNQ VO VOE VONG VOOG VPU VSS VTEB VTIP VUG
        VV VXF VYM VYMI WCN WDS WES WOW WPM XBI XPEV XYLD
        ABB AEG ALC ARGX ARM ASML AZN BBVA BNTX CCEP CCL CNH CRH EQNR FER FERG FLUT GMAB GSK HLN IHG
        MT NWG QGEN RACE RELX SAN SAP SHEL STLA STM TEF TTE UBS WPP""",
    "TO": """AC AEM AQN ATD ATZ BAM BCE BMO BN BNS CASH CBIL CCO CM CNQ CNR CP CSU CVE DLR DOL EMA
        ENB FFH FNV FTS GWO HXS HXT IFC IMO MFC MRU NA NTR POW PPL QSR RY SHOP SLF SU T TD TEC TOU
        TRI TRP VAB VBAL VCN VDY VEE VEQT VFV VGRO VIU VSP VUN VXC WCN WCP WPM WSP XAW XBAL XBB XDIV
        XEC XEF XEI XEQT XGRO XIC XIU XQQ XSP XUS XUU ZAG ZCN ZEB ZEQT ZSP ZWB""",
    "AX": """A200 AFI AGL ALL ANZ APA ARG ASX BHP BXB CBA COH COL CSL DHHF ETHI FMG GMG IAG IOO IOZ
        IVV JBH MIN MQG NAB NDQ NST ORG PLS PME QAN QBE QUAL REA RIO RMD S32 SCG SOL STO STW SUN TCL
        TLS VAE VAF VAP VAS VDGR VDHG VEU VGAD VGE VGS VHY VTS WBC WDS WES WOW WTC XRO""",
    "NS": """ADANIENT ADANIPORTS ADANIPOWER ASIANPAINT AXISBANK BAJAJFINSV BAJFINANCE BANKBARODA
        BANKBEES BEL BHARTIARTL BHEL BPCL CDSL CIPLA COALINDIA DMART DRREDDY EICHERMOT ETERNAL GAIL
        GOLDBEES HAL HCLTECH HDFCBANK HINDALCO HINDUNILVR ICICIBANK IDEA IDFCFIRSTB INDUSINDBK INFY
        IOC IRCTC IREDA IRFC ITC JIOFIN JSWSTEEL JUNIORBEES KOTAKBANK LICI LT MARUTI NHPC NIFTYBEES
        NTPC ONGC PFC PNB POWERGRID RECLTD RELIANCE RVNL SBIN SUNPHARMA SUZLON TATAMOTORS TATAPOWER
        TATASTEEL TCS TECHM TITAN TRENT ULTRACEMCO VEDL WIPRO YESBANK""",
    "L": """CNDX CNX1 CSP1 CSPX CTY EIMI EQQQ FWRA FWRG HMWO IB01 IITU INRG ISAC ISF IUIT IUKD IWDA
        SGLN SSAC SWDA SWRD VAGP VEVE VFEM VHVE VHYL VMID VUAA VUAG VUKE VUSA VUSD VWRA VWRD VWRL
        VWRP""",
}
_SYMBOLS_BY_SUFFIX = {suffix: set(text.split()) for suffix, text in _SYMBOL_TEXT_BY_SUFFIX.items()}


@lru_cache(maxsize=1 << 16)
def find_symbol_markets(symbol: str) -> frozenset[str]:
    """Return the suffixes of the exchanges that are known to have `symbol`, with "" for the US."""
    suffixes = {member.exchange.suffix for member in load_index_members().find_by_symbol(symbol)}
    suffixes.update(key for key, symbols in _SYMBOLS_BY_SUFFIX.items() if symbol.upper() in symbols)
    return frozenset(suffixes or [""] * bool(US_MUTUAL_FUND_PATTERN.fullmatch(symbol)))


def is_unlisted_in_us(symbol: str) -> bool:
    """Return whether `symbol` is widely held on another exchange, and has no known US listing."""
    is_listed = any(symbol in symbols for symbols in _SYMBOLS_BY_SUFFIX.values())
    # Many shorter symbols also belong to small US companies, which the lists lack.
    return is_listed and len(symbol) > 3 and "" not in find_symbol_markets(symbol)


@lru_cache
def has_known_symbols(suffix: str) -> bool:
    """Return whether `find_symbol_markets` knows the widely held symbols of an exchange."""
    return suffix in _SYMBOLS_BY_SUFFIX or load_index_members().has_exchange_suffix(suffix)
