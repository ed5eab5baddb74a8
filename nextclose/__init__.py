"""Next-day price forecasts by linear regression.

`read_prices` reads daily bars, `forecast` and `backtest` forecast from them as `Settings` say, and
`evidence` and `plot` show the result. `ols`, `stepwise` and `seasonality` analyse data. Names load
on first use, so that the command line starts without pandas.

A wrong argument or file raises `InputError`, which is a `NextcloseError` and a `ValueError`.

Example:
    >>> import nextclose
    >>> try:
    ...     nextclose.Settings(extends="textbok")
    ... except nextclose.InputError as error:
    ...     print(error)
    unknown preset 'textbok'. Did you mean 'textbook'?
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)  # see __init__.pyi
