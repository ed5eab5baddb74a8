"""What a column's name means."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

# Names as `fold` spells them. Where a file has two names of one field, the earlier one here wins.
_NAMES = {
    "symbol": """symbol ticker symbols tickers tickersymbol stocksymbol tckrsymb simbolo symbole tic
        tscode code 股票代码 证券代码 代码 證券代號 銘柄コード コード 종목코드 ric instrument stock
        security asset pair name stockname company walor index""",
    "date": """date tradedate tradingdate tradingday traddt pricedate observationdate datetime
        timestamp datum fecha data tarih tanggal ngay дата 日付 日付け 日期 交易日期 날짜 일자 dt
        day opentime timeopen localtime gmttime time period month""",
    "open": """open openprice openingprice opening opnpric pxopen eroffnung eroffnungskurs eroffn
        erster apertura abertura ouverture ouv otwarcie acilis oppen pembukaan откр открытие 始値
        开盘 开盘价 開盤 開盤價 開市 시가""",
    "high": """high highprice hghpric pxhigh hoch hochst maximo maxima massimo plushaut haut
        najwyzszy hoog hogst yuksek tertinggi макс максимум 高値 高 最高 最高价 最高價 고가 max
        maks""",
    "low": """low lowprice lwpric pxlow tief tiefst minimo minima plusbas bas najnizszy laag lagst
        dusuk terendah мин минимум 安値 低 最低 最低价 最低價 저가 min""",
    "close": """close closelast closeprice closingprice closing clspric pxlast schluss schlusskurs
        cierre fechamento chiusura cloture zamkniecie slot slotkoers kapanis закрытие 終値 收盘
        收盘价 收盤 收盤價 收市 종가 last lastprice zuletzt ultimo dernier ostatnio laatste senaste
        simdi terakhir цена price kurs cours precio preco prezzo settle ltp nav 单位净值 基準価額
        value""",
    "adj_close": """adjclose adjustedclose closeadj closeadjusted adjcloseprice adjustedcloseprice
        adjusted adjprice adjustedprice cierreajustado fechamentoajustado 調整後終値 終値調整値
        调整后收盘价 复权收盘价 수정종가""",
    "volume": """volume tickvol tickvolume vol totalvolume tradingvolume tradedvolume
        totaltradedquantity totaltradedqty tottrdqty ttltrdqnty ttltradgvol sharestraded noofshares
        pxvolume stuecke stucke volumen volym wolumen wol hac объем 出来高 売買高 交易量 成交量
        成交股數 거래량""",
    "split": "split stocksplits splits splitfactor splitcoefficient splitratio",
    "dividend": "dividend dividends dividendamount divcash exdividend",
    "capital_gain": "capitalgain capitalgains",
    "rebased": "rebased",
}

# Vendors' own codes, which rank after the names above.
_CODES = {
    "CRSP": "symbol=permno open=openprc high=askhi low=bidlo close=prc dividend=divamt",
    "CRSP, since 2022": """date=dlycaldt open=dlyopen high=dlyhigh low=dlylow close=dlyprc
        close=dlyclose volume=dlyvol""",
    "Compustat": """symbol=gvkey date=datadate open=prcod high=prchd low=prcld close=prccd
        volume=cshtrd""",
    "Refinitiv": "open=open_prc high=high_1 low=low_1 close=trdprc_1 volume=acvol_uns",
    "B3": "open=preabe high=premax low=premin close=preult volume=quatot",
    "Boursorama": "close=clot",
    "CoinGecko": "date=snapped_at",
    "CryptoCompare": "volume=volumefrom",
}
# CRSP's minus sign marks a quote, or its midpoint, on a day without a trade.
SIGNED = ("prc", "askhi", "bidlo")
# Polygon and Alpaca. Letters are tickers too, so they count only all together.
LETTERS = {"date": "t", "open": "o", "high": "h", "low": "l", "close": "c", "volume": "v"}
FIELDS = tuple(_NAMES)

# Units in brackets, Alpha Vantage's numbering, and the tooltips of Yahoo's web table.
_ASIDES = re.compile(r"(?<=.)[(\[].*[)\]]|^\d[ab]?\. |\s*(adjusted )?close price adjusted for.*")
_JOINTS = "_. -|:"


@lru_cache(maxsize=4096)
def fold(text: str) -> str:
    """Without case, accents, spaces and punctuation."""
    # By way of capitals, the Turkish dotless i becomes an i.
    return "".join(c for c in unicodedata.normalize("NFKD", text.upper().casefold()) if c.isalnum())


_PAIRS = [
    *((field, name) for field, names in _NAMES.items() for name in names.split()),
    *(pair.split("=") for codes in _CODES.values() for pair in codes.split()),
]
_MEANINGS = {fold(name): (field, rank) for rank, (field, name) in enumerate(_PAIRS)}


@lru_cache(maxsize=1024)
def _meaning(name: str) -> tuple[str | None, int]:
    bare = _ASIDES.sub("", unicodedata.normalize("NFKC", name[:200]).casefold())
    return _MEANINGS.get(fold(name)) or _MEANINGS.get(fold(bare), (None, 0))


def field_of(name: str) -> str | None:
    """Our name for the column, if it has one."""
    return None if "%" in name else _meaning(name)[0]


def named(field: str, names: Sequence[str]) -> list[int]:
    """The positions of the names that mean this field, the surest first."""
    found = [i for i, name in enumerate(names) if field_of(name) == field]
    return sorted(found, key=lambda i: _meaning(names[i])[1])


def pick_headers(spellings: Mapping[str, str], folded: Mapping[str, str]) -> dict[str, str]:
    """Each field's header, by the first of its spellings that is among the `folded` headers."""
    return {
        field: found[0]
        for field, words in spellings.items()
        if (found := [folded[word] for word in words.split() if word in folded])
    }


def split_name(name: str) -> tuple[str, str] | None:
    """The field's name and the symbol in a name such as `Close_AAPL` or `AAPL.Adjusted`."""
    cuts = [(name[:i], name[i + 1 :]) for i, c in enumerate(name[:100]) if c in _JOINTS]
    pairs = [
        (field.strip(_JOINTS), symbol.strip(_JOINTS))
        for cut in cuts
        for field, symbol in (cut, cut[::-1])
        if field_of(field) not in (None, "symbol", "date") and symbol.strip(_JOINTS)
    ]
    # The longest name keeps "Adj" out of the symbol; capitals tell the symbol LOW from a low.
    return max(pairs, key=lambda pair: (pair[1].isupper(), len(pair[0])), default=None)
