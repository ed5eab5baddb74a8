"""The `[yahoo]` table of the settings file."""

from pydantic import Field

from nextclose.validation import Checked


class YahooSettings(Checked):
    requests_per_second: float = Field(default=2, gt=0)
    timeout: float = Field(default=20, gt=0)  # seconds for one request
    patience: float = Field(default=60, gt=0)  # seconds without a good reply before a run gives up
    refresh_days: int = Field(default=90, ge=1)  # how old a whole download may grow
