"""A folder of CSV files as one Parquet file, by pandas and without any check."""

from pathlib import Path

import pandas as pd


def script(folder: str) -> None:
    """Writes prices.parquet in the working folder."""
    frames = {file.stem: pd.read_csv(file) for file in sorted(Path(folder).iterdir())}
    bars = pd.concat(frames, names=["symbol"]).reset_index("symbol")
    bars["Date"] = pd.to_datetime(bars["Date"], format="%Y-%m-%d")  # faster than file by file
    bars.to_parquet("prices.parquet", index=False)
