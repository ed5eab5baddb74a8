"""Limits on input, well above real use, so that a wrong or hostile file is refused at once."""

from nextclose.errors import InputError

MAX_TEXT_BYTES = 4_000_000_000
MAX_PARQUET_BYTES = 20_000_000_000
MAX_WORKBOOK_BYTES = 500_000_000  # unpacked
MAX_LINE_LENGTH = 10_000_000
MAX_ROWS = 250_000_000
MAX_CELLS = 500_000_000  # held in memory at once
MAX_WORKBOOK_CELLS = 20_000_000
MAX_COLUMNS = 60_000
MAX_SYMBOLS = 50_000
MAX_SYMBOL_LENGTH = 64
MAX_FEATURES = 200
MAX_EVENTS = 10_000_000
MAX_HOLDINGS = 1_000_000  # rows
MAX_BACKTESTED_HOLDINGS = 1_000
MAX_SHEET_ROWS = 1_048_575  # Excel's, less the header


def check_limit(
    where: object, count: int, limit: int, things: str, remedy: str = "Split it into smaller files."
) -> None:
    if count > limit:
        raise InputError(f"{where}: {count:,} {things} is over the limit of {limit:,}. {remedy}")
