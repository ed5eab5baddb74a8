"""How the value at risk holds on random books of real shares, and what trading on them earns."""

import warnings

import numpy as np
import pandas as pd

import nextclose
from benchmarks.harness import REAL_BARS

BOOKS, SHARES, START = 10, 20, "2014-01-01"
EVENTS = REAL_BARS.parents[1] / "events"
SIDES = {"long": np.ones(SHARES), "long-short": np.repeat([1, -1], SHARES // 2)}


def figures(past: pd.DataFrame) -> dict[str, float]:
    beyond = past[past["actual_pnl"] < -past["var"]]
    found = {"loss beyond, over shortfall": -beyond["actual_pnl"].mean() / beyond["es"].mean()}
    for row in past.attrs["methods"]:
        found[f"{row['method']}: loss"] = row["loss_vs_riskmetrics"]
        found[f"{row['method']}: breaches, %"] = 100 * row["breaches"] / row["days"]
    return found


def main() -> None:
    warnings.filterwarnings("ignore", "The book is without")
    bars, medians = pd.read_parquet(REAL_BARS), {}
    symbols = sorted(bars["symbol"].unique())
    for events in (None, [EVENTS / "earnings.csv", EVENTS / "dividends.csv"]):
        random = np.random.default_rng(7)
        for name, sides in SIDES.items():
            books = (pd.Series(sides, random.choice(symbols, SHARES, False)) for _ in range(BOOKS))
            pasts = (nextclose.backtest_risk(bars, b, start=START, events=events) for b in books)
            medians[name, "events" if events else "none"] = pd.DataFrame(
                map(figures, pasts)
            ).median()
    print(pd.DataFrame(medians).round(2).to_string())
    past = nextclose.backtest(bars, START, preset=["default", "week"])
    for entry in ("open", "close"):
        print(nextclose.trading(past, entry=entry))


if __name__ == "__main__":
    main()
