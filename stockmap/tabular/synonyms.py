"""Multilingual word lists for column headings, dates and file names.

Synonyms are comma-separated, in order of preference. Matching ignores case, accents, spaces and
punctuation. Where the language matters, each | switches between English and other languages.
"""

_DATE_SYNONYMS = """date, trade date, trading date, as of date, price date,
    nav date, datetime, date time,
    timestamp, dates, day, time, period, month, week, datadate, observation date, tradedate, trddd,
    traddt, dt, date1 | datum, datum/zeit, handelstag, tag, fecha, data, dato, tarih, päivä,
    päivämäärä, ngày,
    tanggal, дата, 날짜, 일자, 기준일, 기준일자, 거래일, 거래일자, 日付, 日付け, 年月日, 日期,
    交易日期, 时间 |"""
_TICKER_SYNONYMS = """ticker, symbol, ticker symbol, stock symbol, yahoo symbol,
    yahoo ticker, tickers,
    symbols, stock ticker, trading symbol, issuer ticker, holding ticker, act symbol, tckrsymb,
    tic, sym, stock code, security code, asx code, code, ts code, secid, epic, tidm, ric,
    symbol/isin, instrument symbol, instrument code, financial instrument, instrument
    | scrip, symbool/isin, kürzel, tickersymbol,
    symbole, mnémo, símbolo, simbolo, símbolo/isin, ticker/isin, código, código de negociação,
    codice, symbool, kortnamn, sembol, kod, mã, тикер, код, 종목코드, 단축코드, 종목번호, 티커,
    코드, 심볼, 銘柄コード, 証券コード, コード, ティッカー, 股票代码, 证券代码, 代码, 股票代號,
    證券代號, 代號, 代碼 |"""
_NAME_SYNONYMS = """name, company name, company, security name, security, long name, short name,
    investment name, holding name, instrument name, stock name, fund name, description,
    security description, product, stock, stocks, holding, holdings, investment, asset, scheme name,
    scrip name | wertpapiername, wertpapierbezeichnung, värdepapper, värdepapper/beskrivning,
    verdipapir, værdipapirer, arvopaperi, walor, papier,
    název, ファンド名, 證券名稱, 商品名稱, bezeichnung,
    wertpapier, unternehmen, produkt, aktie, nom, libellé, société, produit, nombre, empresa,
    producto, nome, titolo, prodotto, ativo, produto, naam, namn, navn, nazwa, название,
    наименование, 종목명, 한글 종목명, 회사명, 종목, 이름, 銘柄名, 銘柄, 名称, 股票名称, 证券名称,
    名稱, 股票名稱, descrizione, descripción, omschrijving, beschreibung,
    שם נייר, שם הנייר | details"""
_ISIN_SYNONYMS = """isin, isin code, code isin, security id, id de seguridad, cusip, wkn, sedol,
    valor number, permno, 표준코드"""
_CLOSE_SYNONYMS = """close, closing price, close price, close/last, closing,
    px last, clsprc, clspric,
    prccd, dlyclose, settle, settlement price, close close price adjusted for splits,
    official close | schluss, schlusskurs, clôture, cours de clôture, fermeture, cierre,
    precio de cierre, fechamento, fecho, chiusura, slot, slotkoers, stängningskurs, slutkurs,
    sluttkurs, lukkekurs, päätöskurssi, zamknięcie, kurs zamknięcia, kapanış, đóng cửa, penutupan,
    закрытие, цена закрытия, 종가, 終値, 收盘, 收盘价, 收盤, 收盤價 |"""
_LAST_PRICE_SYNONYMS = """last price, last, last close, last traded price,
    last trade, ltp | zuletzt, letzter,
    letzter kurs, dernier, dernier cours, último, último precio, último preço, ultimo prezzo,
    laatste, senaste, senast, siste, sidste, viimeisin, ostatnio, şimdi, son, terakhir, lần cuối,
    현재가, 現在値, 最新价, 现价 |"""
_PRICE_SYNONYMS = """price, share price, unit price, stock price, prices, prc,
    dlyprc | kurs, preis, cours,
    prix, precio, cotización, preço, cotação, prezzo, quotazione, koers, pris, cena, fiyat, цена,
    harga, מחיר, שער, 가격, 주가, 단가, 株価, 価格, 价格, 股价 |"""
_CURRENCY_SYNONYMS = """currency, ccy, currency code, currency primary,
    trading currency, local currency,
    market value currency, curr | währung, devise, moneda, divisa, moeda, valuta, waluta,
    para birimi, měna, валюта, 통화, 통화코드, 通貨, 币种, 货币, 幣別, מטבע |"""
_EXCHANGE_SYNONYMS = """exchange, listing exchange, listing exch,
    primary exchange, stock exchange, mic,
    market code, exchange code | merc. de cotización, mercado de cotización, referenzbörse,
    börse, börsenplatz, handelsplatz, marknad,
    giełda, trh, 交易市场, bourse, bolsa, borsa, beurs, биржа, 거래소, 取引所, 交易所 |"""
_TYPE_SYNONYMS = """asset class, asset type, asset category, security type,
    instrument type, quote type,
    investment type, product type, sec type, type, kind | categoría de activo, anlageklasse,
    wertpapierart, gattung, typ, classe d'actifs, tipo de activo, tipo, тип, 자산구분, 상품구분,
    종류, 유형, 種別, 类型 |"""
_IDENTIFIER_SYNONYMS = {"ticker": _TICKER_SYNONYMS, "name": _NAME_SYNONYMS, "isin": _ISIN_SYNONYMS}

PRICE_HEADING_SYNONYMS = {
    "date": _DATE_SYNONYMS,
    **_IDENTIFIER_SYNONYMS,
    "adjusted": """adj close, adjusted close, close adj, close adjusted, adjusted closing price,
        adj closing price, adjusted close price, adj close price, adjusted price, adj price,
        price adjusted, adjusted,
        adj close adjusted close price adjusted for splits and dividend and/or capital gain
        distributions,
        adjustment close, total return index, bereinigter schlusskurs, schlusskurs bereinigt,
        adj schluss, angepasster schlusskurs, clôture ajustée, cours ajusté,
        cours de clôture ajusté, cierre ajustado, cierre ajus, fechamento ajustado,
        chiusura aggiustata, chiusura rettificata, aangepaste slotkoers, 수정종가, 수정주가,
        調整後終値, 終値調整値, 修正後終値, 复权收盘价, 后复权, 前复权, 復權收盤價, 還原收盤價,
        經調整收市價""",
    "close": _CLOSE_SYNONYMS,
    "price": f"""{_LAST_PRICE_SYNONYMS}, {_PRICE_SYNONYMS}, nav,
        net asset value, nav per share, value, 기준가, 基準価額""",
    "high": """high, high price, day high, hoch, höchstkurs, tageshoch, plus haut, haut, máximo,
        máxima, massimo, hoog, högsta, najwyższy, yüksek, макс, 고가, 高値, 最高, 最高价, 最高價""",
    "volume": """adj volume, volume, vol, total traded quantity, shares traded, totaltradedvolume,
        tottrdqty, ttl trd qnty, ttltradgvol, volumen, volumi, wolumen, объём, 거래량, 出来高,
        成交量, 成交股數""",
    "split": "stock splits, splits, split ratio, split coefficient, split factor, stock split",
    "other": """open, low, open price, low price, adj open, adj high, adj low, dividends,
        capital gains, change, change %, returns, bid, ask, dividend, vwap, turnover, eröffnung,
        eröffn, erster, tief, ouverture, ouv, plus bas, apertura, abertura, mínimo, mínima,
        otwarcie, откр, мин, 시가, 저가, 始値, 安値, 开盘, 开盘价, 最低, 最低价""",
}

HOLDING_HEADING_SYNONYMS = {
    **_IDENTIFIER_SYNONYMS,
    "quantity": """net share proceeds, filled quantity, filled qty, executed quantity,
        filled | qtd executada, 成交数量, 成交股数, 約定数量, 체결수량 | quantity, qty, shares,
        number of shares, no of shares, shares held, quantity held, share count, units, units held,
        position, current quantity, total quantity, quantity available, available units,
        owned quantity, shares/par, nominal | volym, stück, stückzahl, stk, anzahl, bestand, menge,
        stück/nominal, stück/nominale, stück/nom, nominale, quantité, qté, quantité/montant,
        cantidad, títulos,
        acciones, quantidade, qtd, qtde, quantità, aantal, antal, antall, määrä, ilość, liczba,
        adet, количество, 보유수량, 잔고수량, 수량, 주식수, 保有数量, 保有株数, 株数, 数量,
        保有数, 持仓数量, 股票余额, 证券数量, 持股数, 股數,
        počet, množství, titres, participaciones, cantitate,
        거래수량, 보유량, tenencia, nominales, innehav, beholdning, darab, anteile, 当前持仓,
        股份余额, כמות, כמות אחזקה""",
    "current value": """market value, current value, mkt val, mkt value, position value, cur val,
        present value, ending value, current total,
        holding value, valuation | marktwert, kurswert, depotwert,
        gesamtwert,
        aktueller wert, valorisation, valeur de marché, valeur actuelle, valor de mercado,
        valor actual, valor atual, valor atualizado, controvalore, valore di mercato,
        marktwaarde, marknadsvärde, markedsverdi, markedsværdi, рыночная стоимость, 평가금액,
        평가액, 評価額, 時価評価額, 市值, 最新市值, 参考市值, שווי""",
    "value": """value, total value, local value | lokale waarde, wert, valeur, valor, valore,
        waarde, värde, verdi, wartość, tutar, стоимость, betrag, montant, importe, importo, 금액,
        金額, 金额""",
    "base value": """base value, value in base, value in base currency, market value in base,
        base market value, market value base, position value in base, base currency value,
        value in account currency, 원화평가금액, 원화환산금액, 円換算評価額""",
    "amount": """amount, net amount, total amount, net cash, cash amount, total, net, gross amount,
        principal amount, consideration, net value, proceeds | belopp, beløb, beløp, bedrag, totaal,
        gesamt, nettobetrag, montant net, mutatie, kwota, 受渡金額, 約定代金, 成交金额, 发生金额,
        거래금액, 정산금액""",
    "debit": "debit, debit amount, money out, paid out | soll, débit",
    "credit": "credit, credit amount, money in, paid in | haben, crédit",
    "bought quantity": """buy quantity, quantity bought, shares bought, units in | 매수수량,
        買進股數""",
    "sold quantity": "sell quantity, quantity sold, shares sold, units out | 매도수량, 賣出股數",
    "weight": """weight, weights, weight %, % weight, weighting, portfolio weight, target weight,
        index weight, allocation, allocation %, target allocation, % of portfolio, portfolio %,
        percent of portfolio, % of net assets, % of assets, % assets, % of fund, % of funds,
        percent of account, % of account, % of acct, % of total, percent, percentage, fraction,
        % | gewicht, gewichtung, anteil, depotanteil, poids, pondération, peso, ponderación,
        weging, vikt, andel, udział, ağırlık, вес, доля, 비중, 보유비중, 비율, 比率, 構成比,
        保有比率, 权重, 占比, 權重""",
    "current price": f"""current price, market price, mark price, mark | aktueller kurs,
        bewertungskurs, cours actuel, precio actual,
        preço atual, 市价, 市價 | {_LAST_PRICE_SYNONYMS}, {_CLOSE_SYNONYMS},
        previous closing price""",
    "price": f"""trade price, t price, execution price, fill price, price per share, price/share,
        {_PRICE_SYNONYMS} | ausführungskurs, 約定単価, 成交价格, 成交均价,
        成交價, 체결가, 체결단가""",
    "cost": """cost basis total, total cost basis, cost basis, total cost, cost basis money,
        book cost, book value, tax cost, invested | einstandswert, kaufwert, anschaffungswert,
        anskaffningsvärde, kostpris, aankoopwaarde, 매입금액, 매수금액, 取得金額, 取得総額""",
    "unit cost": """cost per share, cost/share, cost basis price, price paid, purchase price
        | einstandskurs, einstandspreis, kaufkurs, kaufpreis, anschaffungskurs, aankoopkoers, pru,
        gav, gak, pmc, 매입가, 매입단가, 평균단가, 取得単価, 成本价""",
    "cost currency": "cost currency, cost basis currency",
    "proxy": "proxy, proxy ticker",
    "gain": """unrealized gain/loss, unrealised gain/loss, unrealized gain, unrealised gain,
        unrealized p&l, unrealised p&l, unrealized p/l, total gain, total gain/loss
        | 평가손익, 評価損益, 含み損益""",
    "trading currency": """market currency, instrument currency, price currency, quote currency,
        currency (price / share) | instrumentvaluta""",
    "currency": _CURRENCY_SYNONYMS,
    "rate to base": "fx rate to base, rate to base, exchange rate to base",
    "rate": """fx rate, exchange rate, fx, conversion rate, wechselkurs, devisenkurs, dev-kurs,
        taux de change, tipo de cambio, câmbio, wisselkoers, 환율, 적용환율, 為替レート, 汇率""",
    "exchange": _EXCHANGE_SYNONYMS,
    "type": _TYPE_SYNONYMS,
    "maturity": """maturity, maturity date, expiry, expiration, expiration date, fälligkeit,
        échéance, scadenza, vencimento, vencimiento""",
    "side": """buy/sell, transaction type, action, side, trans code, transaction, trade type,
        activity, activity type, order type, direction, long/short | transaktion, transaktionsart,
        typ av transaktion, transaktionstyp, transactietype, tipo operazione, segno,
        geschäftsart, umsatzart, richtung, type d'opération, tipo de operación, k/s, strona, směr,
        买卖标志, 业务名称, 買賣別,
        aktion, opération, sens, operación, operazione, operação, operação c/v, 매매구분, 거래구분,
        구분,
        売買区分, 取引, 买卖方向, 方向, 操作""",
    "fee": """commission, commissions, comm/fee, fee, fees, fees & comm,
        settlement date, settle date, gebühren, provision, frais, comisión,
        수수료, 手数料, 手续费""",
    "reference": "transaction id, trade id, order id, id, reference",
    "status": "status, order status, state | statut, estado, stato, 状態, 状态, 交易状态, 상태",
    "account": """account number, account #, account id, account no, account, plan number
        | kontonummer, depotnummer, konto, depot, cuenta, compte, conto, conta, rekening, 계좌번호,
        계좌, 口座番号, 口座""",
    "account name": "account name, account nickname, account description, plan name | 계좌명",
    "account type": """account type, account registration, tax status, tax wrapper
        | kontotyp, kontoart, 계좌구분, 계좌유형, 口座区分, 預り区分, 預り""",
    "date": f"""{_DATE_SYNONYMS} transaction date, activity date, run date, cob date, report date,
        as of
        | ausführungstag, handelsdag, affärsdag, kauppapäivä, geschäftstag, schlusstag,
        datum obchodu, buchungstag,
        data operazione, 체결일, 約定日, 成交日期""",
    "sold": """sell date, sale date, date sold, close date, date closed, closed date, exit date
        | verkaufsdatum""",
    "strike": "strike, strike price, call/put, put/call, call or put",
    "bought": """purchase date, buy date, date bought, date acquired, acquired, open date,
        acquisition date,
        date added, date opened, opened date, open date time
        | kaufdatum, date d'achat, fecha de compra, 매수일, 取得日,
        買付日""",
    "multiplier": "multiplier, mult, contract size | multiplicador",
    "detail": "data discriminator, level of detail",
}

LISTING_HEADING_SYNONYMS = {
    **_IDENTIFIER_SYNONYMS,
    "sector": """sector, gics sector, icb industry, sector name, sektor, secteur, settore, setor,
        branche, сектор, 섹터, 업종, 업종명, セクター, 業種, 33業種区分, 板块, 行业, 產業別""",
    "industry": """industry, gics sub-industry, gics industry, sub-industry, industry group,
        subsector, industrie, industria, отрасль, 산업, 세부업종, 産業, 细分行业""",
    "type": _TYPE_SYNONYMS,
    "market": f"""market, {_EXCHANGE_SYNONYMS}, markt, marché, mercado, mercato,
        시장, 시장구분, 市場, 市场""",
    "currency": _CURRENCY_SYNONYMS,
    "market_cap": """market cap, market capitalization, market capitalisation, mkt cap, marcap,
        mcap, marktkapitalisierung, capitalisation, capitalisation boursière, capitalización,
        capitalizzazione, капитализация, 시가총액, 時価総額, 总市值""",
    "lot": """lot, board lot, lot size, round lot, trading unit, 売買単位, 単元株数, 每手股数,
        每手股數, 買賣單位, 매매단위""",
}

_DATE_WORDS = "date, dt, datum, fecha, data, dato, 日, 日付, 日期, 일자, 일"
_COST_WORDS = """cost, costs, basis, book, invested, purchase, purchased, acquisition, acquired,
    paid, entry, opening, average, avg, einstand, kauf, achat, revient, moyen, compra, coste, costo,
    custo, aplicado, investido, קניה, עלות, medio, promedio, carico, aankoop, gemiddelde, zakupu,
    покупки, alış, maliyet, vốn, modal,
    beli, hankinta, nákupní, vételár, 取得, 平均,
    均价, 均價, 成本, 매입, 평균"""
_PRICE_WORDS = """price, px, nav, quote, rate, per share, per unit, kurs, preis, koers, cours, prix,
    precio, cotizacion, prezzo, preco, cotacao, pris, cena, fiyat, цена, hinta, kurssi, harga, ár,
    ราคา, שער, 単価, 价, 價, 価額,
    단가, 현재가"""
_VALUE_WORDS = """value, val, worth, valuation, wert, valeur, valor, valoracion, valore,
    controvalore,
    waarde,
    varde, verdi, wartosc, arvo, nilai, érték, hodnota, giá trị, שווי, стоимость, 評価額, 市值,
    평가금액, 평가액"""
_QUANTITY_WORDS = """qty, qte, qtde, quantity, shares, units, quantite, quantita, quantidade,
    cantidad, aantal, antal, antall, anzahl, stuck, anteile, ilosc, liczba, pocet, parts, titres,
    titulos, acciones, participaciones, shareholding, кол-во, количество, остаток, einheiten, kpl,
    ks, db, pezzi, adet, lembar, kl, số lượng, khối lượng, จำนวน, כמות, 数量, 股數, 股数, 株数,
    口数,
    수량"""
_CURRENT_WORDS = "current, market, latest, closing, ending, actual, atual"
_ACCOUNT_WORDS = "account, acct, konto, depot, cuenta, compte, conto, rekening, 계좌, 口座"
_TYPE_WORDS = "type, class, category, typ, tipo, 区分, 구분"
# For a heading that is not a synonym: (role, word lists) rules, of which the first applies whose
# lists each have a whole word in the heading.
HEADING_WORD_RULES = (
    (
        "weight",
        """weight, weights, weighting, allocation, of portfolio, of account, depotanteil, anteil,
        gewicht, poids, peso, andel, 비중, 構成比""",
    ),
    ("rate", "fx, exchange rate, wechselkurs, devisenkurs, wisselkoers, 환율, 為替, 汇率"),
    ("bought", _DATE_WORDS, f"{_COST_WORDS}, buy, open, lot"),
    (
        "remark",
        """note, notes, comment, comments, remark, remarks, memo, rating, recommendation, kommentar,
        notiz, commentaire, comentario, комментарий, 메모, メモ, 備考, 备注""",
    ),
    (
        "other",
        f"""{_DATE_WORDS}, %, pct, percent, day, today, daily, change, chg, gain, loss, profit, pnl,
        p l, plus value, return, yield, dividend, income, accrued, interest, fee, fees, commission,
        tax, margin, pledged, locked, outstanding, volume, high, low, target, limit, stop, strike,
        underlying, unvested, prior, previous, prev, beginning, starting, начало, входящий, after,
        diff, difference, 損益, 손익, 盈亏""",
    ),
    ("account type", _ACCOUNT_WORDS, _TYPE_WORDS),
    ("account", _ACCOUNT_WORDS, "number, no, nr, id"),
    ("account name", _ACCOUNT_WORDS, "name"),
    ("bought quantity", _QUANTITY_WORDS, "credit, buy, bought, in, 買, 买, 매수, 입고"),
    ("sold quantity", _QUANTITY_WORDS, "debit, sell, sold, out, 売, 卖, 賣, 매도, 출고"),
    ("sold price", _PRICE_WORDS, "sell, sale, sold, exit, venta, venda, vente, vendita"),
    ("unit cost", _COST_WORDS, f"{_PRICE_WORDS}, share, unit, average, avg, medio, moyen, 平均"),
    ("cost", _COST_WORDS),
    ("current price", _PRICE_WORDS, f"{_CURRENT_WORDS}, last, close"),
    ("price", _PRICE_WORDS),
    ("current value", _VALUE_WORDS, f"{_CURRENT_WORDS}, mkt, actuelle, thị trường"),
    ("value", _VALUE_WORDS),
    ("amount", "amount, proceeds, betrag, montant, importe, importo, monto, bedrag, 金額, 금액"),
    ("quantity", _QUANTITY_WORDS),
    ("ticker", "ticker, symbol, simbolo, tradingsymbol, emisora, mã, kode"),
    ("ticker", "code", "share, stock, security, asset, instrument, scrip"),
    ("reference", "id, ref, reference, number, no, nr, order, ticket, 番号, 書號, 编号, 번호"),
    ("other", f"{_ACCOUNT_WORDS}, {_TYPE_WORDS}, client, owner, holder, broker, portfolio, sector"),
    (
        "exchange",
        "exchange, market, markt, marche, mercado, mercato, venue, рынок, 市場, 市场, 시장",
    ),
    ("name", "name, nom, naam, nombre, nome, description, fund, security, titre, 名, 銘柄, 종목"),
)

# Keywords and scripts that indicate an exchange, by suffix. The first match takes precedence.
EXCHANGE_HINT_REGEXES = {
    "KS": "[가-힣]",
    "T": "[ぁ-ヿ]|銘柄|終値|東証",
    "TW": "代號|股數|名稱|證券|收盤",
    "SS": "代码|证券|收盘",
    "NS": r"\b(ltp|nse|bse)\b",
    "L": r"\b(pence|epic|tidm)\b",
    "AX": r"\basx\b",
    "JK": r"\b(harga|saham|lembar)\b",
}

MONTH_NAMES = (
    "jan january januar jän janv janvier ene enero gen gennaio janeiro januari янв января",
    "feb february februar fév févr février febrero febbraio fev fevereiro februari фев февраля",
    "mar march mär märz mrz mars marzo março mrt maart мар марта",
    "apr april avr avril abr abril aprile апр апреля",
    "may mai mayo mag maggio maio mei maj май мая",
    "jun june juni juin junio giu giugno junho июн июня",
    "jul july juli juil juillet julio lug luglio julho июл июля",
    "aug august août ago agosto augustus augusti авг августа",
    "sep sept september septembre septiembre set settembre setembro сен сентября",
    "oct october okt oktober octobre octubre ott ottobre out outubro окт октября",
    "nov november novembre noviembre novembro ноя ноября",
    "dec december dez dezember déc décembre dic diciembre dicembre dezembro дек декабря",
)
# Words that are ignored in a date, such as weekdays and ordinal suffixes.
DATE_FILLER_WORDS = """mon tue tues wed thu thur thurs fri sat sun monday tuesday wednesday thursday
    friday saturday sunday mo di mi do fr montag dienstag mittwoch donnerstag freitag lundi mardi
    mercredi jeudi vendredi st nd rd th er de of г
    년 월 일 화 수 목 금 오전 오후 年 月 日 火 水 木 金"""

# Words in a file name, sheet name or title that do not identify a security.
GENERIC_WORDS = """historical history hist historicaldata historicalquotes historicalprices data
    price prices quote quotes stock stocks share shares equity daily weekly monthly adjusted adj
    close closes eod ohlc ohlcv chart table export download report file sheet book new old my copy
    final test temp tmp sample input output result untitled series time values value of for to
    from and the all csv xlsx yahoo nasdaq nyse macrotrends full max year years main list index
    watchlist portfolio tiingo polygon stooq investing yfinance
    historische daten kurs kurse tabelle mappe blatt kopie données historiques historique cours
    feuil copie datos históricos hoja libro dati storici dados
    과거 데이터 주가 시세 過去データ 历史数据"""
