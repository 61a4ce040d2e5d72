"""Multilingual words that propose a transaction's meaning, which arithmetic may overrule.

Words match whole, without case or accents; an underscore joins the words of a phrase. Chinese,
Japanese and Korean terms match as segments of a longer run of characters.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from stockmap.utils.formatting import fold_text


def _compile_words(words: str) -> re.Pattern[str]:
    phrases = sorted(fold_text(words).replace("ø", "o").split(), key=len, reverse=True)
    letter = "[a-zà-ӿ]"
    return re.compile(f"(?<!{letter})(?:{'|'.join(phrases).replace('_', ' ')})(?!{letter})")


_BUY = _compile_words(
    """buy buys bought bght purchase purchased purchases bot bto btc cover open_position
    subscription$ savings?_?plan saveback kauf kaufen ankauf zukauf wertpapierkauf sparplan
    sparplanausführung position_eröffnen zeichnung achat achats acheter ^ach souscription compra
    comprar ^cpra ^suscr(ipcion)? acquisto acquisti sottoscrizione aankoop koop köp köpt køb købt
    kjøp kjøpt osto ost kupno zakup nákup koupě vétel cumpărare alış alım покупка купівля αγορά beli
    mua ซื้อ קניה קנייה شراء ^[abck]$ 매수 買 买"""
)
_SELL = _compile_words(
    """sell sells sold sale disposal sld sto stc short$ position_closed close_buy redemption$
    cash_in_lieu vente ventes vendre ^vte position_geschlossen verkauf verkaufen wertpapierverkauf
    venta venda vender ^vta ^reemb(olso)? vendita ^rimborso$ verkoop sälj sålt$ salg solgt myynti
    müük sprzedaż prodej predaj eladás vânzare satış satım продажа продаж πώληση jual ^bán$ ขาย
    מכירה بيع ^[sv]$ 매도 売 卖 賣 解約"""
)
_REINVESTMENT = _compile_words(
    """reinvest reinvested reinvestment reinv drip drp wiederanlage herbelegging réinvestissement
    reinversión 再投資 再投资"""
)
_SHARES_IN = _compile_words(
    """(stock|share|scrip)_(div|dividend|distribution) bonus_(issue|shares?) bonificação
    vest vested vesting ^release$ ^soff$ ^acati$ titeleingang kapitalerhöhung_aus stock_plan
    free_(shares?|receipt) ^rec$ (sh(are|r)s|securit(y|ies))_(in|received) opening_balance ^deposit$
    ^in$ ^entrada$ ^received?$ ^add_(shares|holding) einlieferung einbuchung gratisaktien deponering
    attribution_gratuite création_de_titres 入庫 입고 红股 送股 配股 무상"""
)
_SHARES_OUT = _compile_words(
    """^withdrawal$ free_delivery (sh(are|r)s|securit(y|ies))_(out|delivered) ^out$ ^saída$
    ^deliver(ed)?$ ^remove_(shares|holding) auslieferung ausbuchung lichting ^acato$ titelausgang
    出庫 출고"""
)
_TRANSFER = _compile_words(
    """transfer transfers transferred journal journaled acats? conversion exchange reorg
    reorganization übertrag depotübertrag overboeking överföring traspaso transfert transferência
    trasferimento umschichtung migration switch gift received_and_delivered"""
)
_SPIN_OFF = _compile_words("spin_?off")
_DISTRIBUTION = _compile_words("^distribution$ ^dis$ split_on")
_MERGER = _compile_words("merger fusion ^conversion_(in|out)\\w*")
_RENAMING = _compile_words(
    r"""(name|symbol|ticker|isin|product)_changed? (product|isin_?)wijziging
    (produkt|isin_?|namens)anderung (cambio|changement)_d[ei']_?(isin|produ\w+|prodotto)"""
)
_INBOUND = _compile_words(
    """in inbound incoming received? open add added new eingang zugang inlägg inläggning innlegg
    jättö 입고 入庫 indlæg"""
)
_OUTBOUND = _compile_words(
    """out outbound outgoing deliver delivered close removed? removal old ausgang abgang uttag uttak
    udtag otto 출고 出庫"""
)
_SPLIT = _compile_words(
    """splits? splitt splt stocksplit aktiensplit spl splitsing fractionnement frazionamento
    desdobro desdobramento 分割 분할 拆"""
)
_REVERSE_SPLIT = _compile_words(
    """rev(erse)?_(stock_)?split ^spr$ consolidation zusammenlegung regroupement raggruppamento
    grupamento contrasplit 併合 병합"""
)
_INCOME = _compile_words(
    """dividend[aeio]?[ns]? c?div utdelning udbytte utbytte ausschüttung osinko dywidenda coupon
    cedola ertrag erträge interest zinsen rendimento juros 配当 分配 배당 股息 红利 股利"""
)
_CAPITAL_RETURN = _compile_words(
    "return_of_cap(ital)? capital_return ^roc$ kapitalrückzahlung remboursement_de_capital"
)
_COST = _compile_words(
    """commissions? comm brokerage corretagem corretaje prowizja комиссия fees? charges tax taxes
    stamp duty withholding gebühr gebühren provision steuern? vorabpauschale courtage frais comisión
    commissioni ritenuta kosten belasting skatt källskatt avgift 手数料 佣金 税 稅 费 費
    transaction_costs? costes_de_transacción custos_de_transação transaktionskosten transactiekosten
    수수료 stt gst poplat(ek|ky) ücreti phí thuế"""
)
_TAX = _compile_words(
    "tax taxes withholding steuern? vorabpauschale ritenuta belasting skatt källskatt 税 稅"
)
_TRANSACTION_TAX = _compile_words(r"stamp transa\w+ 印花")
# The last phrase is a transfer between two companies of one broker.
_NO_MOVEMENT = _compile_words(
    r"loan lending recall 配号 from_(\w+)_.*(ltd|inc|llc|plc|uab|gmbh|ag)_to_\1"
)
_EXPIRY = _compile_words("oexp oasgn oexcs expired expiration expiry assigned assignment exercised")
_REVERSAL = _compile_words("cancel cancell?ed cancellation storno reversal correction annulation")
_SHORT = _compile_words("short sto sell_to_open 新規売 공매도")
_DEBIT = _compile_words("^(debit|debito|dr)$")
_COMPLETED = _compile_words(
    """executed filled completed? settled done confirmed success successful closed booked ok
    ausgeführt gebucht exécuté e[jx]ecutad[ao] eseguito uitgevoerd 成交 已成 約定 체결"""
)
_EXECUTION = _compile_words(
    """fill filled executed execution ausgeführt ausführung exécutée? e[jx]ecutad[ao] eseguit[ao]
    avg average moyen medio 成交 約定 체결 거래"""
)
_NOT_EXECUTED = _compile_words(
    """cancell?ed rejected withdrawn expired abgelaufen failed unfilled unexecuted not nicht non
    ^pending$ ^working$ ^queued$ ^new$ storniert abgelehnt gestrichen annulée? annullato
    cancelad[ao] anulad[ao] geannuleerd makulerad 取消 취소 失効 撤 失败 미체결 未"""
)
# "Split" and "spin-off" alone are also part of some funds' names.
_CORPORATE_ACTION = _compile_words("(rev(erse)?|stk|stock)_split(_on)? spin_?off_(on|from|\\d+)")
_NO_FEE_PATTERN = re.compile(
    r"%|\b(account|id|no|number|year|bps|rate|percent\w*|net|after|incl\w*)\b", re.IGNORECASE
)
_WORD_BOUNDARY_PATTERN = re.compile(r"[\W_]+|(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")


class Meaning(NamedTuple):
    """What the words of a text propose. All fields are false for an unknown text."""

    direction: int = 0  # 1 if shares come in, -1 if they go out
    is_trade: bool = False
    is_transfer: bool = False
    is_merger: bool = False
    is_split: bool = False
    is_reverse_split: bool = False
    is_renaming: bool = False
    is_spin_off: bool = False
    is_income: bool = False
    is_reinvestment: bool = False
    is_capital_return: bool = False
    is_distribution: bool = False  # of cash or of shares
    is_cost: bool = False
    is_income_tax: bool = False
    is_short_sale: bool = False
    is_expiry: bool = False
    is_reversal: bool = False
    moves_nothing: bool = False


@lru_cache(maxsize=1 << 12)
def propose_meaning(text: str) -> Meaning:
    """Return the meaning that the words of `text` propose."""
    words = _normalize_words(text)
    is_reverse_split = bool(_REVERSE_SPLIT.search(words))
    is_split = is_reverse_split or bool(_SPLIT.search(words))
    is_renaming = bool(_RENAMING.search(words))
    is_merger = is_renaming or bool(_MERGER.search(words))
    is_spin_off = bool(_SPIN_OFF.search(words))
    is_transfer = is_merger or is_spin_off or bool(_TRANSFER.search(words))
    sides = [
        (match.start(), -len(match[0]), direction)
        for pattern, direction in ((_BUY, 1), (_REINVESTMENT, 1), (_SELL, -1))
        if (match := pattern.search(words))
    ]
    if sides:
        direction = min(sides)[2]
        is_transfer |= bool(_SHARES_IN.search(words))
    elif is_transfer or is_split:
        is_outbound = bool(_OUTBOUND.search(words))
        is_inbound = bool(_INBOUND.search(words)) or (is_spin_off and not is_outbound)
        direction = is_inbound - is_outbound
    else:
        direction = bool(_SHARES_IN.search(words)) - bool(_SHARES_OUT.search(words))
        is_transfer = bool(direction)
    return Meaning(
        direction,
        bool(sides),
        is_transfer,
        is_merger,
        is_split,
        is_reverse_split,
        is_renaming,
        is_spin_off,
        is_income=bool(_INCOME.search(words) or _CAPITAL_RETURN.search(words)),
        is_reinvestment=bool(_REINVESTMENT.search(words)),
        is_capital_return=bool(_CAPITAL_RETURN.search(words)),
        is_distribution=bool(_DISTRIBUTION.search(words)),
        is_cost=bool(_COST.search(words)),
        is_income_tax=bool(_TAX.search(words) and not _TRANSACTION_TAX.search(words)),
        is_short_sale=direction < 0 and bool(_SHORT.search(words)),
        is_expiry=bool(_EXPIRY.search(words)),
        is_reversal=bool(_REVERSAL.search(words)),
        moves_nothing=bool(_NO_MOVEMENT.search(words)),
    )


def is_trade_word(text: str) -> bool:
    """Return whether `text` is a single word that means to buy or to sell."""
    return " " not in text and propose_meaning(text).is_trade


def starts_with_trade_word(text: str) -> bool:
    """Return whether one of the first two words of `text` means to buy or to sell."""
    if re.match(r"[BS] \d.*@", text):
        return True
    is_name = text[:5].lower() == "best " or (len(text) == 1 and text.isascii())  # Best Buy, or V
    return propose_meaning(" ".join(text[:60].split()[:2])).is_trade and not is_name


def find_corporate_action(text: str) -> str:
    """Return the words anywhere in a description that name a split or a spin-off, or ""."""
    match = _CORPORATE_ACTION.search(_normalize_words(text))
    return match[0] if match else ""


def is_debit_word(text: str) -> bool:
    """Return whether `text` marks a debit, which may be one of shares or of cash."""
    return bool(_DEBIT.search(_normalize_words(text)))


def is_fee_heading(text: str) -> bool:
    """Return whether a heading is that of a fee or a tax, and not of a rate or a net amount."""
    return propose_meaning(text).is_cost and not _NO_FEE_PATTERN.search(text)


def is_execution_heading(text: str) -> bool:
    """Return whether a heading describes what was executed, as opposed to ordered or held."""
    return bool(_EXECUTION.search(_normalize_words(text)))


def is_executed_status(text: str) -> bool | None:
    """Return whether an order status means executed, or None if it is unknown or partial."""
    words = _normalize_words(text)
    if _NOT_EXECUTED.search(words):
        return None if re.search(r"\b(par[ctz]i[ae]l|teil)|部分|一部|일부", words) else False
    return True if _COMPLETED.search(words) else None


def _normalize_words(text: str) -> str:
    """Fold case and accents, and split TRANSFER_IN or TransferIn into two words."""
    spaced = _WORD_BOUNDARY_PATTERN.sub(" ", text[:200])
    return fold_text(spaced).replace("ø", "o").strip()
