"""What the evidence of skill means, in plain words."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from nextclose.forecasting.evidence import MIN_DAYS
from nextclose.text import counted

VERDICTS = {
    "beats_naive": "Beats no change",
    "no_evidence": "No evidence of skill",
    "worse_than_naive": "Worse than no change",
    "too_little_data": "Too little data",
}
_MEANINGS = {
    "beats_naive": "That is more than luck would give.",
    "no_evidence": "Luck could give that, so there is no evidence of skill.",
    "worse_than_naive": "That is worse than bad luck would explain: trust the last close instead.",
}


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
    if math.isnan(r2):
        return "The price never moved, so nothing could beat “no change”."
    meaning = _MEANINGS[figures["verdict"]]
    return f"{made}, each made from earlier days only, had {read_gain(r2)}. {meaning}"


def read_verdicts(verdicts: Sequence[str]) -> str:
    """Of many symbols."""
    counts, total = Counter(verdicts), counted(len(verdicts), "symbol")
    better, worse, young = (
        counts[name] for name in ("beats_naive", "worse_than_naive", "too_little_data")
    )
    sentences = [
        (True, f"Past forecasts beat “no change” beyond luck for {better:,} of {total}."),
        (not better, "So there is no evidence of skill."),
        (worse, f"They were worse than it for {worse:,}."),
        (young, f"For {young:,}, there is too little data to tell."),
    ]
    return " ".join(words for applies, words in sentences if applies)
