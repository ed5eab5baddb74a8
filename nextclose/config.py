"""The settings file, nextclose.toml."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from nextclose.errors import InputError
from nextclose.text import text_encoding
from nextclose.validation import Checked

CONFIG_FILE = "nextclose.toml"


class YahooSettings(Checked):
    requests_per_second: float = Field(default=2, ge=0.001)
    timeout: float = Field(default=20, gt=0, le=86_400)  # seconds for one request
    patience: float = Field(default=60, gt=0, le=86_400)  # seconds without a good reply
    refresh_days: int = Field(default=90, ge=1, le=36_500)  # how old a whole download may grow
    events: bool = True  # whether to ask for shares' earnings dates and dividends


class ScheduleSettings(Checked):
    at: str | None = None  # a time of day or a cron line, in each exchange's time zone
    calendars: dict[str, str] = Field(default_factory=dict)  # `at` for single calendars
    retries: int = Field(default=4, ge=0, le=1000)
    retry_minutes: float = Field(default=45, ge=0, le=1440)
    catch_up_days: int = Field(default=90, ge=0, le=36_500)


def _without_password(address: Any) -> str:
    """Neither message repeats the value, which may hold a key."""
    if not isinstance(address, str) or not address.strip():
        raise ValueError("give an address, as one string in quotes.")
    if re.search(r"://.*:.*@", address):
        raise ValueError(
            "the address holds a password. Put it in the environment instead, such as "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY for S3."
        )
    return address


Address = Annotated[str, BeforeValidator(_without_password)]
_ONE_OR_MORE = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)


class DaskSettings(Checked):
    workers: int | None = Field(default=None, ge=1, le=1024)  # processes on this machine
    address: Address | None = None  # or else a running scheduler
    wait_seconds: float = Field(default=60, gt=0, le=86_400)  # for the scheduler, and any worker

    @model_validator(mode="after")
    def _one_cluster(self) -> Self:
        if bool(self.workers) == bool(self.address):
            raise ValueError("give either workers, for a local cluster, or a scheduler's address.")
        return self


class S3Settings(Checked):
    endpoint: Address | None = None  # of a service other than Amazon's
    region: str | None = None

    @model_validator(mode="after")
    def _whole_endpoint(self) -> Self:
        if self.endpoint and not re.fullmatch(r"https?://[^/?#@\s]+/?", self.endpoint):
            raise ValueError("write the endpoint as https://HOST or https://HOST:PORT.")
        return self


class Config(Checked):
    """The file's settings, with every path absolute."""

    symbols: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    events: Annotated[tuple[Path, ...], _ONE_OR_MORE] = ()
    plugins: Annotated[tuple[Path, ...], _ONE_OR_MORE] = ()
    store: Path = Path("nextclose-store")
    preset: Annotated[tuple[str, ...], _ONE_OR_MORE, Field(min_length=1)] = ("default",)
    presets: dict[str, dict[str, Any]] = Field(default_factory=dict)
    series: dict[str, dict[str, Any]] = Field(default_factory=dict)
    calendar: str | None = None
    calendars: dict[str, str] = Field(default_factory=dict)
    columns: dict[str, str] = Field(default_factory=dict)
    dates: Literal["day-first", "month-first"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Annotated[str, AfterValidator(text_encoding)] | None = None
    yahoo: YahooSettings = Field(default_factory=YahooSettings)
    schedule: ScheduleSettings = Field(default_factory=ScheduleSettings)
    notify: str | None = None  # the name of a Prefect webhook or notification block
    keep_runs_days: int = Field(default=90, ge=1, le=36_500, strict=True)  # in Prefect's history
    dask: DaskSettings | None = None
    publish: Address | None = None  # a folder, or the URI of one of pyarrow's file systems
    s3: S3Settings = Field(default_factory=S3Settings)
    path: Path | None = None

    @property
    def formats(self) -> dict[str, str | None]:
        """How to read a table where its file leaves that open."""
        return {"dates": self.dates, "decimal": self.decimal, "encoding": self.encoding}


def load_config(path: str | Path | None = None, store: str | Path | None = None) -> Config:
    """Read the named file, else ./nextclose.toml if there is one. `store` beats the file's."""
    file = Path(path or CONFIG_FILE).expanduser()
    found = bool(path) or file.exists()
    try:
        written = tomllib.loads(file.read_text("utf-8-sig")) if found else {}
        config = Config(**written)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{file}: {error}") from None
    folder = file.absolute().parent
    chosen = Path(store).expanduser().absolute() if store else folder / config.store.expanduser()
    if config.publish and "://" not in config.publish:
        copy = folder / Path(config.publish).expanduser()
        config = config.model_copy(update={"publish": str(copy)})
    return config.model_copy(
        update={
            "store": chosen,
            "files": tuple(folder / name.expanduser() for name in config.files),
            "events": tuple(folder / name.expanduser() for name in config.events),
            "plugins": tuple(folder / name.expanduser() for name in config.plugins),
            "path": file.absolute() if found else None,
        }
    )
