"""Whether a symbol's live record has parted from what its backtest promised."""

from math import sqrt

from nextclose.model.levels import TRACKED
from nextclose.tabular import Row

MIN_LIVE = 20
_DEVIATIONS = 3.0  # so that among hundreds of symbols few are flagged by chance


def drift(live: Row, backtest_r2: float | None, horizon: int = 1) -> str | None:
    """What has drifted, if anything, in a symbol's row of the live record. It may be empty."""
    count = live.get("count", 0) / horizon  # spans that overlap say little more than one
    error_ratio = live.get("error_ratio")
    if count < MIN_LIVE:
        return None
    signs = []
    if error_ratio is not None and backtest_r2 is not None:
        promised = sqrt(1 - backtest_r2)
        # The ratio's sampling error is about the forecasts' size, in daily moves, over root n.
        noise = max(0.1, sqrt(abs(backtest_r2))) / sqrt(count)
        if error_ratio > promised + _DEVIATIONS * noise:
            signs.append(f"error {error_ratio:.2f} of no change's, against {promised:.2f} before")
    for level in TRACKED:
        share, expected = live[f"coverage_{level}"], level / 100
        allowed = _DEVIATIONS * sqrt(expected * (1 - expected) / count) + 0.5 / count
        if share is not None and abs(share - expected) > allowed:
            signs.append(f"{share:.0%} inside the {level}% bounds")
    return "; ".join(signs) or None
