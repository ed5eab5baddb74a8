"""Add a signal, test it against the default, and count what trading on it would cost.

Run it with `python examples/own_signal.py`. It saves a picture in the current folder.
"""

import numpy as np
import pandas as pd

import nextclose


def simulated_market(symbols: int = 40, days: int = 1500) -> pd.DataFrame:
    """Random walks, with a `mood` on each evening that says a little about the next day."""
    random = np.random.default_rng(1)
    mood, night, day = random.normal(size=(3, days, symbols))
    night, day = 0.006 * night, 0.012 * day
    night[1:] += 0.0004 * mood[:-1]
    day[1:] += 0.0006 * mood[:-1]
    close = 50 * np.exp((night + day).cumsum(axis=0))
    dates, names = pd.bdate_range("2018-01-01", periods=days), [f"S{n}" for n in range(symbols)]
    index = pd.MultiIndex.from_product([dates, names], names=["date", "symbol"])
    columns = {"open": close / np.exp(day), "close": close, "mood": mood}
    return pd.DataFrame({n: cells.ravel() for n, cells in columns.items()}, index).reset_index()


bars = simulated_market()


# 1. A column of the bars, ranked across the symbols, and a function of your own.
@nextclose.feature(lookback=22)
def stretch(bars: pd.DataFrame) -> pd.Series:
    return bars["close"] / bars["close"].rolling(22).max()


mine = nextclose.Settings(name="mine", add_features=["rank(column(mood))", "stretch"])

# 2. Both presets on the same days, and a test of one against the other.
past = nextclose.backtest(bars, "2019-01-01", preset="default", settings=mine, calendar="24/5")
print(*nextclose.evidence(past, against="default").comparisons)

# 3. Would it have paid?
traded = nextclose.trading(past, cost_bps=5)
columns = ["preset", "rank_ic", "sharpe_gross", "sharpe_net", "break_even_bps"]
print(traded.overall[columns].round(3).to_string(index=False))
traded.plot().savefig("signal_trading.png", dpi=90)


# 4. A function that peeks is refused.
@nextclose.feature(lookback=5)
def smooth(bars: pd.DataFrame) -> pd.Series:
    return bars["close"].rolling(5, center=True).mean() / bars["close"]


try:
    nextclose.backtest(bars, settings=nextclose.Settings(add_features=["smooth"]), calendar="24/5")
except nextclose.InputError as error:
    print(error)
