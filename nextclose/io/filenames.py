"""The symbol in a file's name."""

import re
from pathlib import Path

from nextclose.io.columns import field_of
from nextclose.limits import MAX_SYMBOL_LENGTH

# Vendors' names, and the symbol that each gives.
_VENDORS = (
    (r"Download Data - .*_(.+)", r"\1"),  # MarketWatch
    (r"Quote-Equity-(.+?)(?:-[A-Z]{2,3})?-\d\d-\d\d-\d{4}.*", r"\1"),  # NSE
    (r"\d\d-\d\d-\d{4}-TO-\d\d-\d\d-\d{4}-?(.+?)-?(?:ALL|EQ)-?N", r"\1"),
    (r"([^_ ]+)_(us|uk|de|jp|hk|hu|f)_d", r"\1.\2"),  # Stooq
    (r"([^_ ]+)_d", r"\1"),
    (r"([A-Z]\S*?)[-_,]?1440", r"\1"),  # MetaTrader: the minutes in a day
    (r"([A-Z]\S*?)[-_,]?(?-i:Daily)(?:_\d{12}_\d{12})?", r"\1"),
    (
        r"(.+?)(?: Stock Price History| (?:- )?(?:Historical|Historische|Données|Datos|Dados) \w+)",
        r"\1",
    ),
    (r"(?:Dados|Datos) Hist\S+ (?:- |del? )?(.+)", r"\1"),  # Investing.com
)
# CoinMarketCap's name is that of the coin, and no ticker.
_COIN = re.compile(r"(.+?)_\d[\d_./-]+_historical_data_coinmarketcap")
_FILLER = re.compile(
    "historical(data|prices)?|history|data|daily|1d|d1|eod|ohlcv?|adjusted|prices?|stocks?|quotes?"
    "|download|export|table|chart|yahoo|to|copy|-*",
    re.IGNORECASE,
)
_COPY = re.compile(r" ?\(\d+\)$")  # what a browser adds to a second download
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d{8,}")
_TICKER = re.compile(r"\^?[A-Z0-9][A-Z0-9&=.-]{0,19}")
_LOWER_TICKER = re.compile(r"\^?([a-z]{1,5}|\d{4,6})([-.=][a-z]{1,3}){0,2}")


def looks_like_ticker(text: str) -> bool:
    return bool(_TICKER.fullmatch(text))


def is_filler(word: str) -> bool:
    """Whether a word of a file's name, such as "prices" or a year, names no security."""
    return bool(_FILLER.fullmatch(word) or re.fullmatch(r"(19|20)\d\d", word))


def symbol_from_name(file: Path) -> str:
    """The ticker among the words of the name, or else the whole name."""
    key, _, value = file.parent.name.partition("=")
    if value and field_of(key) == "symbol":  # a partitioned Parquet folder
        return value
    name = _COPY.sub("", file.stem.strip())
    if found := _COIN.fullmatch(name):
        return found[1][:MAX_SYMBOL_LENGTH]
    for pattern, symbol in _VENDORS:
        found = re.fullmatch(pattern, name, re.IGNORECASE)
        if found and not _FILLER.fullmatch(found[1]):
            return found.expand(symbol).upper()[:MAX_SYMBOL_LENGTH]
    if looks_like_ticker(name):
        return name
    words = [w for w in re.split("[_ ,]+", _DATE.sub(" ", name)) if not _FILLER.fullmatch(w)]
    word = words[0].strip("-") if len(words) == 1 else ""
    numbers_a_file = word.isdigit() and len(word) < 4
    if (looks_like_ticker(word) or _LOWER_TICKER.fullmatch(word)) and not numbers_a_file:
        return word.upper()
    return file.stem.strip()[:MAX_SYMBOL_LENGTH]
