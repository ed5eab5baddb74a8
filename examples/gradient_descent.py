"""From calendar and lag features to the next close, by plain gradient descent.

Run it with `python examples/gradient_descent.py`. It saves two pictures in the current folder.
"""

import warnings

import pandas as pd
from matplotlib import pyplot
from matplotlib.cbook import get_sample_data

import nextclose

SPLIT = "2007-12-31"
FEATURES = ["year", "month", "day", "weekday", "lag(close, 1..2)"]

# 1. Google's prices from 2004 to 2008, which matplotlib ships, and the rows that they give.
bars = pd.DataFrame(get_sample_data("goog.npz")["price_data"]).assign(symbol="GOOG")
exact = nextclose.Settings("textbook", name="minimum", features=FEATURES)
print(nextclose.feature_table(bars, SPLIT, settings=exact).tail(3).to_string(index=False))

# 2. A thousand steps with each scaler. Each fit warns how far it has stopped from the minimum.
plain = {"features": FEATURES, "learning_rate": 0.3, "steps": 1000}
stepped = [nextclose.Settings("textbook", name=s, scaler=s, **plain) for s in ("minmax", "mean")]
costs = {each.name: nextclose.fit(bars, SPLIT, settings=each).costs for each in stepped}
axes = pd.DataFrame(costs).plot(logy=True, ylabel="Cost", title="The cost at each step")
axes.axhline(nextclose.fit(bars, SPLIT, settings=exact).costs.iloc[-1], color="grey", ls=":")
pyplot.savefig("descent_costs.png")

# 3. Train up to the split, and test on the days after it.
tested = nextclose.backtest(bars, train_until=SPLIT, settings=[*stepped, exact])
figures = nextclose.evidence(tested).overall[["preset", "rmse", "rmse_no_change", "r2"]]
print(figures.round(4).to_string(index=False))
closes = tested.pivot(index="target_date", columns="preset", values="forecast_close")
closes["actual"] = bars.set_index("date")["close"]
closes[["actual", "mean"]].tail(60).plot(xlabel="", ylabel="Close", title="The last test days")
pyplot.savefig("descent_test.png")

# 4. Train on every bar, and forecast the next close.
with warnings.catch_warnings(action="ignore"):
    model = nextclose.fit(bars, settings=stepped[1])
columns = ["target_date", "origin_close", "forecast_close", "lower_80", "upper_80", "verdict"]
print(model.predict(bars)[columns].to_string(index=False, float_format="{:.2f}".format))
