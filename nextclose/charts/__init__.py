"""Charts as plain data, which a report draws in the browser and `plot()` with matplotlib."""
