import os
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

# Set before anything imports Prefect or yfinance. Port 9 on loopback refuses every connection.
os.environ["PREFECT_HOME"] = tempfile.mkdtemp(prefix="nextclose-prefect-")
os.environ["NEXTCLOSE_YAHOO_URL"] = "http://127.0.0.1:9"
os.environ.pop("PREFECT_API_URL", None)
os.environ.pop("NEXTCLOSE_NOW", None)

import nextclose.tasks  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared():
    """The folder of real test data, which sits beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        reason = f"needs the test data in {folder}"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    return folder


@pytest.fixture(scope="session")
def us_large(shared):
    bars = pd.read_parquet(shared / "bars" / "us_large.parquet")
    return bars.assign(date=pd.to_datetime(bars["date"]))
