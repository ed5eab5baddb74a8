"""Feature names, such as `lag(return, 1..10)` or `of(SPY, mean(range, 5))`, read into trees."""

import hashlib
import math
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache

from nextclose.errors import InputError, suggestion
from nextclose.features.registry import ACROSS, GROUPS, KINDS, Kind
from nextclose.limits import MAX_FEATURES

MAX_WINDOW = 100_000
MAX_NUMBER = 1e30
MAX_NAME_LENGTH = 400

_TOKEN = re.compile(r"[(),]|[^(),\s]+")
_SERIES = re.compile(r"(?<![\w.])(\d+)\s*\.\.\s*(\d+)")
_ARGUMENTS = {"f": "feature", "n": "bars", "c": "number", "s": "name"}


@dataclass(frozen=True)
class Feature:
    """A kind with its arguments. `name` is the standard spelling, and identifies it."""

    name: str
    kind_name: str = field(compare=False)
    arguments: tuple["Feature | float | str", ...] = field(compare=False)

    def __str__(self) -> str:
        return self.name

    @property
    def kind(self) -> Kind:
        return KINDS[self.kind_name]

    @cached_property
    def parts(self) -> tuple["Feature", ...]:
        """The features that this one is computed from."""
        if self.kind.reads == "formula":
            return (parse_feature(str(self.kind.compute).format(*self.arguments)),)
        given = tuple(part for part in self.arguments if isinstance(part, Feature))
        return (*given, parse_feature("activity")) if self.kind.reads == "earnings" else given

    @cached_property
    def reads_events(self) -> bool:
        is_own = self.kind.reads in ("earnings", "dividends")
        return is_own or any(part.reads_events for part in self.parts)

    @cached_property
    def is_of_calendar(self) -> bool:
        """Whether the calendar alone gives it, and so gives it for any day to come."""
        is_own = self.kind.reads in ("bars", "pair", "others", "earnings", "dividends")
        return not is_own and all(part.is_of_calendar for part in self.parts)

    @cached_property
    def definition(self) -> str:
        """A digest of how it is computed, which changes with any formula that it rests on."""
        words = [self.name, str(self.kind.version), *(part.definition for part in self.parts)]
        return hashlib.sha256(" ".join(words).encode()).hexdigest()[:16]

    @cached_property
    def cares_about_units(self) -> bool:
        if self.kind.units is not None:
            return self.kind.units
        return any(part.cares_about_units for part in self.parts)

    @cached_property
    def needs(self) -> tuple["Feature", ...]:
        """The outside series that it has no value without: all but those that `or_else` fills."""
        if self.kind_name in ("outside", "or_else"):
            return (self,) if self.kind_name == "outside" else ()
        given = (each for each in self.arguments if isinstance(each, Feature))
        return tuple(dict.fromkeys(series for each in given for series in each.needs))

    @cached_property
    def columns(self) -> frozenset[str]:
        """The user's own columns of the bars that it reads."""
        named = [str(self.arguments[0])] if self.kind_name in ("column", "group") else []
        return frozenset(named).union(self.kind.columns, *(part.columns for part in self.parts))

    @cached_property
    def passes(self) -> int:
        """How many passes over a universe it takes, as one rank may rest on another."""
        return (self.kind_name in ACROSS) + max((part.passes for part in self.parts), default=0)

    @cached_property
    def lookback(self) -> int:
        """How many bars, the origin's included, its value depends on."""
        own = self.kind.lookback
        if self.kind.reads in ("window", "pair", "dated"):
            own = self.kind.memory * int(str(self.arguments[self.kind.takes.index("n")]))
        return own + max((part.lookback for part in self.parts), default=2)


def parse_features(names: Iterable[str]) -> tuple[Feature, ...]:
    """The features that these names stand for, each once."""
    return _parse_all(tuple(names))


@lru_cache
def _parse_all(names: tuple[str, ...]) -> tuple[Feature, ...]:
    features: dict[Feature, None] = {}
    for count, name in enumerate(_spelt_out(names)):
        if count >= MAX_FEATURES:
            raise InputError(f"a model may have at most {MAX_FEATURES} features.")
        features[parse_feature(name)] = None
    return tuple(features)


def forget_features() -> None:
    """Read every name anew, since a kind has been defined or has changed."""
    parse_feature.cache_clear()
    _parse_all.cache_clear()


def within(features: Iterable[Feature], *kind_names: str) -> list[Feature]:
    """The features of these kinds that these are, or are computed from."""
    found: dict[Feature, None] = {}
    seen, waiting = set(), list(features)
    for feature in waiting:
        if feature not in seen:
            seen.add(feature)
            waiting += feature.parts
            if feature.kind_name in kind_names:
                found[feature] = None
    return list(found)


def _spelt_out(names: Iterable[str]) -> Iterator[str]:
    for name in names:
        if len(name) > MAX_NAME_LENGTH:
            raise InputError(f"a feature's name may have at most {MAX_NAME_LENGTH} characters.")
        if name.strip() in GROUPS:
            yield from _spelt_out(GROUPS[name.strip()])
        elif series := _SERIES.search(name):
            numbers = range(int(series[1]), int(series[2]) + 1)
            if not numbers:
                raise InputError(f"feature {name!r}: put the smaller number first.")
            yield from _spelt_out(_SERIES.sub(str(n), name, count=1) for n in numbers)
        else:
            yield name


@cache
def parse_feature(name: str) -> Feature:
    tokens = deque([*_TOKEN.findall(name), ""])
    try:
        feature = _read_feature(tokens)
        if tokens[0]:
            raise InputError(f"{tokens[0]!r} is out of place. Give one feature in each string.")
    except InputError as error:
        raise InputError(f"feature {name!r}: {error}") from None
    return feature


def _read_feature(tokens: deque[str]) -> Feature:
    word = _word(tokens).lower()
    if word not in KINDS:
        raise InputError(f"{word!r} is unknown. {_advice(word)}")
    takes = KINDS[word].takes
    usage = f"{word}({', '.join(_ARGUMENTS[letter] for letter in takes)})" if takes else word
    arguments = []
    for i, letter in enumerate(takes):
        _expect(tokens, "," if i else "(", usage)
        arguments.append(_read_argument(tokens, letter))
    if takes or tokens[0] == "(":
        _expect(tokens, ")", usage)
    spelling = f"{word}({', '.join(map(str, arguments))})" if takes else word
    feature = Feature(spelling, word, tuple(arguments))
    _check_parts(feature)
    return feature


def _read_argument(tokens: deque[str], letter: str) -> Feature | float | str:
    if letter == "s":
        return _word(tokens).strip("'\"")
    if letter == "f" and not re.match(r"[-+.\d]", tokens[0]):
        return _read_feature(tokens)
    word = _word(tokens)
    try:
        number = float(word)
    except ValueError:
        number = math.nan
    if letter == "n" and not (number.is_integer() and 1 <= number <= MAX_WINDOW):
        raise InputError(f"{word!r} is no number of bars from 1 to {MAX_WINDOW:,}.")
    if not math.isfinite(number):
        raise InputError(f"{word!r} is no number.")
    if abs(number) > MAX_NUMBER:
        raise InputError(f"{word!r} is beyond the limit of {MAX_NUMBER:g}.")
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _check_parts(feature: Feature) -> None:
    if "f" in feature.kind.takes and not any(isinstance(a, Feature) for a in feature.arguments):
        raise InputError(f"{feature.kind_name} needs a feature, not only numbers.")
    if feature.kind.reads == "span" and not feature.is_of_calendar:
        raise InputError(
            f"{feature.kind_name}() takes a feature of the calendar, such as short_day."
        )
    if feature.kind_name == "of" and feature.reads_events:
        raise InputError("of() cannot read another security's events.")
    if feature.kind_name == "quantile" and not 0 <= float(str(feature.arguments[2])) <= 1:
        raise InputError("a quantile's share lies from 0 to 1, such as 0.9.")
    barred = {"market": ("market",), "of": (*ACROSS, "of", "outside")}.get(feature.kind_name, ())
    for kind_name in barred:
        if within(feature.parts, kind_name):
            raise InputError(f"{kind_name}() cannot stand inside {feature.kind_name}().")


def _word(tokens: deque[str]) -> str:
    if tokens[0] in ("", "(", ")", ","):
        raise InputError("a name or number is missing.")
    return tokens.popleft()


def _expect(tokens: deque[str], mark: str, usage: str) -> None:
    if tokens[0] != mark:
        raise InputError(f"write it as {usage}.")
    tokens.popleft()


def _advice(word: str) -> str:
    """Recognises spellings such as close_lag_2."""
    pieces = re.findall(r"[a-z]+|\d+", word)
    windows = [piece for piece in pieces if piece in KINDS and KINDS[piece].takes == "fn"]
    series = [piece for piece in pieces if piece in KINDS and not KINDS[piece].takes]
    if windows and series and pieces[-1].isdigit():
        return f"Did you mean '{windows[0]}({series[0]}, {pieces[-1]})'?"
    return suggestion(word, [*KINDS, *GROUPS])
