"""The user's own functions as features, by decorator, and from the files of `plugins`."""

import hashlib
import inspect
import marshal
import re
import runpy
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from nextclose.arrays import Array
from nextclose.bars.table import PRICES
from nextclose.errors import InputError
from nextclose.features.panel import Panel
from nextclose.features.parser import MAX_WINDOW, Feature, forget_features, within
from nextclose.features.registry import BUILT_IN, GROUPS, KINDS, Kind

Function = TypeVar("Function", bound=Callable[[pd.DataFrame], Any])

_loaded: dict[Path, bytes] = {}  # each plugin's content when it was last run


@dataclass(frozen=True, eq=False)
class OwnFunction:
    """A feature that a function gives for one symbol at a time. `digest` is that of its code."""

    name: str
    function: Callable[[pd.DataFrame], Any]
    lookback: int
    columns: tuple[str, ...]
    digest: str

    def __call__(self, panel: Panel) -> Array:
        bars = panel.bars
        frames = (
            frame_of(panel, symbol) for symbol in bars.symbols if bars.counts[bars.position[symbol]]
        )
        return panel.spread(np.concatenate([np.empty(0), *map(self.values, frames)]))

    def values(self, frame: pd.DataFrame) -> Array:
        """One for each row, with NaN in place of an infinite one."""
        try:
            with np.errstate(all="ignore"):
                given = self.function(frame.copy())
            if isinstance(given, pd.Series) and given.index.isin(frame.index).all():
                given = given.reindex(frame.index).to_numpy(float, na_value=np.nan)
            values = np.asarray(given, float)
        except Exception as error:
            hint = " Name any column of your own in columns=[...]." * isinstance(error, KeyError)
            raise InputError(
                f"The feature {self.name} failed on {len(frame):,} bars of {frame['symbol'][0]}: "
                f"{type(error).__name__}: {error}.{hint}"
            ) from error
        if values.shape != (len(frame),):
            raise InputError(
                f"The feature {self.name} must give one number for each row, but gave "
                f"{values.size:,} for the {len(frame):,} of {frame['symbol'][0]}."
            )
        return np.where(np.isfinite(values), values, np.nan)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self.name, self.function, self.lookback, self.columns, self.digest)


def feature(lookback: int, columns: Sequence[str] = ()) -> Callable[[Function], Function]:
    """Make a function of one symbol's bars a feature, under the function's name.

    It gets a frame, oldest first, with symbol, date, open, high, low, close, adj_close and volume,
    and gives one number for each row. Before any use it is run on cut and altered bars, and is
    refused if a row's value depends on later rows, or on more earlier ones than it declares.

    Args:
        lookback: How many bars a value may depend on, such as 22 for `.rolling(22)`.
        columns: Further columns of the bars that it reads.

    Returns:
        A decorator, which gives the function back as it is.

    Raises:
        InputError: The lookback is missing or wrong, or a built-in feature has that name.

    Example:
        >>> import nextclose
        >>> @nextclose.feature(lookback=22)
        ... def stretch(bars):
        ...     return bars["close"] / bars["close"].rolling(22).max()
        >>> nextclose.Settings(add_features=["stretch", "rank(stretch)"]).features[-2:]
        ('stretch', 'rank(stretch)')
    """
    if not (isinstance(lookback, int | np.integer) and 0 <= lookback <= MAX_WINDOW):
        raise InputError(
            f"Say how many bars the feature reads, up to {MAX_WINDOW:,}, as in "
            "@nextclose.feature(lookback=22)."
        )

    declared_in = inspect.stack(0)[1].filename

    def decorate(function: Function) -> Function:
        name = getattr(function, "__name__", "").lower()
        if name in BUILT_IN or name in GROUPS or not re.fullmatch(r"[^\W\d]\w*", name):
            raise InputError(
                f"A feature of your own cannot be named {name!r}. Rename the function."
            )
        named = (columns,) if isinstance(columns, str) else tuple(columns)
        _define(name, function, int(lookback), named, _digest(function, declared_in))
        return function

    return decorate


def load_plugins(files: Iterable[Path]) -> None:
    """Run each of these Python files that is new or has changed."""
    for file in files:
        try:
            if _loaded.get(file) != (content := file.read_bytes()):
                runpy.run_path(str(file))
                _loaded[file] = content
        except Exception as error:
            raise InputError(
                f"The plugin {file} failed: {type(error).__name__}: {error}"
            ) from error


def own_functions(features: Iterable[Feature]) -> list[OwnFunction]:
    """The user's functions that these features rest on."""
    own = (each.kind.compute for each in within(features, *KINDS.keys() - BUILT_IN))
    return [each for each in own if isinstance(each, OwnFunction)]


def frame_of(panel: Panel, symbol: str) -> pd.DataFrame:
    """One symbol's bars as a function gets them, in one unit throughout."""
    bars, at = panel.bars, panel.bars.position[symbol]
    rows, basis = bars.rows_of(symbol), panel.basis[at, panel.present[at]]
    prices = {name: getattr(bars, name)[rows] * basis for name in PRICES}
    # A source's adjusted closes know later dividends, so these are built up from the first close.
    growth = np.nancumsum(panel.returns[at, panel.present[at]])
    prices["adj_close"] = prices["close"][0] * np.exp(growth)
    keys = {"symbol": symbol, "date": bars.date[rows].astype("datetime64[s]")}
    own = {name: values[rows] for name, values in bars.columns.items()}
    return pd.DataFrame(own | keys | prices | {"volume": bars.volume[rows]})


def _define(
    name: str, function: Any, lookback: int, columns: tuple[str, ...], digest: str
) -> OwnFunction:
    own = OwnFunction(name, function, lookback, columns, digest)
    units = _depends_on_units(own)
    KINDS[name] = Kind("bars", own, units=units, version=digest, lookback=lookback, columns=columns)
    forget_features()
    return own


def _arrive(name: str, *fields: Any) -> OwnFunction:
    """Unpickle a function, and define it if this process does not know it as it is."""
    own = OwnFunction(name, *fields)
    return own if name in KINDS and KINDS[name].version == own.digest else _define(name, *fields)


def _depends_on_units(own: OwnFunction) -> bool:
    """Whether made-up bars give other values in other units. In doubt, they do."""
    days = pd.date_range("2001-01-01", periods=min(own.lookback, 2_000) + 50)
    names = (*PRICES, "volume", *own.columns)
    numbers = np.random.default_rng(0).lognormal(4, 0.02, (len(days), len(names)))
    frame = pd.DataFrame(numbers, columns=names).assign(symbol="", date=days)
    with suppress(InputError):
        given = (
            frame.assign(**frame[list(PRICES)] * unit, volume=frame["volume"] / unit**2)
            for unit in (2.0**-12, 2.0**12)
        )
        small, large = (
            own.values(each.assign(adj_close=each["adj_close"] * paid))
            for paid, each in enumerate(given, 1)
        )
        return bool(np.isnan(small).all() or not np.allclose(small, large, 1e-6, 1e-12, True))
    return True


def _digest(function: Any, declared_in: str) -> str:
    """Of the files that define, wrap and declare it, with their helpers and constants."""
    digest, files = hashlib.sha256(), [declared_in]
    for code in (getattr(each, "__code__", None) for each in (function, inspect.unwrap(function))):
        if code:
            files.append(code.co_filename)
            # A notebook's cell has no file.
            has_file = Path(code.co_filename).is_file()
            digest.update(str(code.co_firstlineno).encode() if has_file else marshal.dumps(code))
    for file in filter(Path.is_file, map(Path, files)):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
