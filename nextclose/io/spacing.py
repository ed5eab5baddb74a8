"""Whether a file's bars are daily, and dated by their own days."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from nextclose.arrays import Mask
from nextclose.bars.calendar_choice import OWN_ZONE
from nextclose.bars.table import Bars
from nextclose.errors import InputError
from nextclose.io.dates import Stamps

_MORNING = np.timedelta64(7, "h")  # no exchange opens earlier
_ENOUGH = 4  # steps between bars, below which their spacing says nothing


def check_daily(file: Path, bars: Bars, times_a_day: Callable[[], float]) -> None:
    """Refuse intraday, weekly and monthly bars. `times_a_day` counts the distinct times written."""
    steps = np.diff(bars.date.view(np.int64))
    same_symbol = np.ones(len(steps), bool)
    same_symbol[bars.starts[1:-1] - 1] = False
    repeats, gaps = same_symbol & (steps == 0), same_symbol & (steps > 0)
    if repeats.any():
        moved = repeats & (np.abs(np.diff(bars.close)) > 0)
        if repeats[same_symbol].mean() > 0.3 and times_a_day() > 1.5:
            raise InputError(f"{file}: these are intraday bars, several a day. Export daily bars.")
        doubled = np.bincount(bars.owner[1:][moved], minlength=len(bars.symbols))
        if (mixed := (doubled >= _ENOUGH) & (doubled > 0.45 * (bars.counts - 1))).any():
            symbol = bars.symbols[mixed.argmax()]
            raise InputError(
                f"{file}: most days have several different closes for {symbol}. Export daily bars "
                "or, if these are several securities, name the column that tells them apart under "
                '[columns]: symbol = "its header".'
            )
    count = np.count_nonzero(gaps)
    if count >= _ENOUGH and np.count_nonzero(gaps & (steps <= 3)) < 0.1 * count:
        raise InputError(
            f"{file}: the bars are about {np.median(steps[gaps]):.0f} days apart, so they are not "
            "daily. Export daily bars."
        )


def check_local(file: Path, stamps: Stamps) -> None:
    """Refuse bars whose midnights became the evening before, in UTC or further west."""
    if not (stamps.offset[0] <= 0 and (stamps.offset <= 0).all()):
        return
    days = stamps.days[stamps.local - stamps.days >= np.timedelta64(11, "h")]
    sundays, fridays = (np.is_busday(days, weekmask=day).sum() for day in ("Sun", "Fri"))
    if sundays >= _ENOUGH and not fridays:
        raise InputError(
            f"{file}: the times are in {'a western zone' if stamps.offset.any() else 'UTC'} and "
            f"run from Sunday to Thursday, so each bar seems to be dated a day early. {OWN_ZONE}"
        )


def days_late(file: Path, stamps: Stamps) -> Mask:
    """Which bars closed in the west, and are stamped in the small hours of an eastern zone."""
    if not (stamps.offset > 0).any():
        return np.zeros(len(stamps.local), bool)
    clock = stamps.local - stamps.days
    suspect = (stamps.utc < stamps.days) & (clock > np.timedelta64(0)) & (clock < _MORNING)
    days = stamps.days[suspect]
    if not days.size or np.is_busday(days, weekmask="Sun Mon").any():
        return np.zeros(len(suspect), bool)
    if not np.is_busday(days, weekmask="Sat").any():
        raise InputError(
            f"{file}: a bar stamped {stamps.local[suspect][0].item():%F %H:%M} may be that day's, "
            f"or the close of the day before in a market further west. {OWN_ZONE}"
        )
    return np.asarray(suspect)


def check_week(file: Path, bars: Bars) -> None:
    """Refuse a symbol that trades from Tuesday to Saturday, as no exchange does."""
    weekday = (bars.date.view(np.int64) + 3) % 7  # from Monday
    if not (weekday == 5).any():
        return
    places = (7 * bars.owner + weekday)[bars.close > 0]
    counts = np.bincount(places, minlength=7 * len(bars.symbols)).reshape(-1, 7)
    late = (counts[:, 5] >= 2) & (counts[:, 5] > 10 * (counts[:, 0] + counts[:, 6]))
    if late.any():
        raise InputError(
            f"{file}: the bars of {bars.symbols[late.argmax()]} run from Tuesday to Saturday, so "
            f"each seems to be dated a day late. {OWN_ZONE}"
        )
