"""What the evidence of skill means, in plain words."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from nextclose.text import counted, listed

MIN_DAYS = 250  # for a verdict
VERDICT_DAYS = 750  # about three years: long enough for a test, and recent enough to hold now
SPAN = f"A verdict rests on the symbol's last {VERDICT_DAYS} scored days."
THIN = (
    "A thin symbol trades too seldom for its closes to mean much, and is never said to have skill."
)

OUTDATED = "outdated"
VERDICTS = {
    "beats_naive": "Beats no change",
    "no_evidence": "No evidence of skill",
    "worse_than_naive": "Worse than no change",
    "too_little_data": "Too little data",
    OUTDATED: "Outdated verdict",
}
BOUNDS_VERDICTS = {
    "calibrated": "the bounds have held",
    "too_narrow": "the bounds were too narrow",
    "too_wide": "the bounds were too wide",
}
_MEANINGS = {
    "beats_naive": "That is more than drift and luck would give.",
    "no_evidence": "Drift or luck could give that, so there is no evidence of skill.",
    "worse_than_naive": "That is worse than bad luck would explain: trust the last close instead.",
}


def current_verdict(row: Mapping[str, Any]) -> Any:
    """A stored row's verdict. A `beats_naive` from before the column `thin` met a laxer rule."""
    outdated = row.get("verdict") == "beats_naive" and row.get("thin") is None
    return OUTDATED if outdated else row.get("verdict")


def read_gain(r2: float) -> str:
    """An R² against no change, as in "0.20% less squared error than no change"."""
    if abs(r2) < 0.00005:
        return "the same squared error as “no change”"
    size = f"{abs(r2):.2%}" if abs(r2) < 0.1 else f"{abs(r2):,.0%}"
    return f"{size} {'less' if r2 > 0 else 'more'} squared error than “no change”"


def read_evidence(figures: Mapping[str, Any]) -> str:
    """Of a row of `Evidence.symbols` or `Evidence.overall`."""
    made, r2 = counted(figures["forecasts"], "past forecast"), figures["r2"]
    if figures["verdict"] == "too_little_data":
        return f"With {made}, it is too early to tell. A verdict takes {MIN_DAYS} days of them."
    if figures["verdict"] == OUTDATED:
        return "This model's verdict is outdated, since drift alone could earn it. Train again."
    if math.isnan(r2):
        return "The price never moved, so nothing could beat “no change”."
    meaning = _MEANINGS[figures["verdict"]]
    if figures["verdict"] == "no_evidence" and figures["thin"] is True:
        meaning = THIN
    if (first := figures["first_target"]) and first == first:
        made += f" from {first:%Y-%m-%d} to {figures['last_target']:%Y-%m-%d}"
    return f"{made}, each made from earlier days only, had {read_gain(r2)}. {meaning}"


def read_bounds(forecasts: Sequence[Mapping[str, Any]]) -> list[str]:
    """What to know about the bounds of some rows of forecasts/, in sentences."""
    bounded = [row for row in forecasts if row["lower_80"] is not None]
    undated = [
        row
        for row in bounded
        if row["earnings"] is None and row["calendar"] not in ("24/5", "24/7")
    ]
    remarks = {
        "The recent bounds of {} were too narrow.": [
            r for r in bounded if r["bounds_verdict"] == "too_narrow"
        ],
        "The recent bounds of {} were too wide.": [
            r for r in bounded if r["bounds_verdict"] == "too_wide"
        ],
        "Earnings dates are unknown for {}. If a report comes, the bounds are too narrow.": undated,
    }
    named = {words: [*dict.fromkeys(r["symbol"] for r in rows)] for words, rows in remarks.items()}
    return [words.format(listed(symbols)) for words, symbols in named.items() if symbols]


def read_verdicts(verdicts: Sequence[str]) -> str:
    """Of many symbols."""
    counts, total = Counter(verdicts), counted(len(verdicts), "symbol")
    better, worse, young = (
        counts[name] for name in ("beats_naive", "worse_than_naive", "too_little_data")
    )
    sentences = [
        (True, f"Past forecasts beat “no change” beyond drift and luck for {better:,} of {total}."),
        (not better, "So there is no evidence of skill."),
        (worse, f"They were worse than it for {worse:,}."),
        (young, f"For {young:,}, there is too little data to tell."),
        (counts[OUTDATED], f"For {counts[OUTDATED]:,}, the verdict is outdated: train again."),
    ]
    return " ".join(words for applies, words in sentences if applies)
