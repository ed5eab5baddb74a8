"""Next-day price forecasts by linear regression.

Names load on first use, so that the command line starts without pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nextclose.analysis.linear import ols as ols
    from nextclose.analysis.linear import stepwise as stepwise
    from nextclose.analysis.seasons import seasonality as seasonality
    from nextclose.errors import InputError as InputError
    from nextclose.errors import NextcloseError as NextcloseError
    from nextclose.features.outside import Series as Series
    from nextclose.forecasting.memory import backtest as backtest
    from nextclose.forecasting.memory import evidence as evidence
    from nextclose.forecasting.memory import forecast as forecast
    from nextclose.forecasting.plotting import plot as plot
    from nextclose.forecasting.settings import Settings as Settings
    from nextclose.market.prices import read_prices as read_prices

_HOMES = {
    "Series": "features.outside",
    "Settings": "forecasting.settings",
    "backtest": "forecasting.memory",
    "evidence": "forecasting.memory",
    "forecast": "forecasting.memory",
    "plot": "forecasting.plotting",
    "InputError": "errors",
    "NextcloseError": "errors",
    "read_prices": "market.prices",
    "ols": "analysis.linear",
    "seasonality": "analysis.seasons",
    "stepwise": "analysis.linear",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nextclose' has no attribute {name!r}")
    return getattr(import_module(f"nextclose.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
