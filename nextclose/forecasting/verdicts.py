"""What the evidence of skill means, in plain words."""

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
    "too_little_data": f"A verdict takes {MIN_DAYS} days.",
}


def read_gain(r2: float) -> str:
    """An R² against no change, as in "0.20% less squared error than no change"."""
    size = f"{abs(r2):.2%}" if abs(r2) < 0.1 else f"{abs(r2):,.0%}"
    return f"{size} {'less' if r2 > 0 else 'more'} squared error than “no change”"


def read_evidence(figures: Mapping[str, Any]) -> str:
    """Of a row of `Evidence.symbols` or `Evidence.overall`."""
    count, r2, meaning = figures["forecasts"], figures["r2"], _MEANINGS[figures["verdict"]]
    if r2 != r2:
        return f"No past forecast can be compared with “no change”. {meaning}"
    made = f"{counted(count, 'past forecast')}, each made from earlier days only,"
    return f"{made} had {read_gain(r2)}. {meaning}"


def read_verdicts(verdicts: Sequence[str]) -> str:
    """Of many symbols."""
    counts, total = Counter(verdicts), counted(len(verdicts), "symbol")
    better, worse, young = (
        counts[name] for name in ("beats_naive", "worse_than_naive", "too_little_data")
    )
    sentences = [
        (better, f"Past forecasts beat “no change” beyond luck for {better:,} of {total}."),
        (not better, f"For none of {total} did past forecasts beat “no change” beyond luck."),
        (worse, f"They were worse than it for {worse:,}."),
        (young, f"For {young:,}, there is too little data to tell."),
    ]
    return " ".join(words for applies, words in sentences if applies)
