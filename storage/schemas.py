"""The columns of the store's folders."""

import pyarrow as pa

from nextclose.storage.layout import LATEST
from nextclose.storage.model_schemas import MODEL_SCHEMAS

FORMAT = 4  # raise it with every new column, so that existing stores are upgraded

_TEXT, _DAY, _TIME = pa.string(), pa.date32(), pa.timestamp("us", "UTC")
_NUMBER, _COUNT, _FLAG = pa.float64(), pa.int64(), pa.bool_()


def _all(kind: pa.DataType, names: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(names.split(), kind)


FORECAST_KEY = ("preset", "symbol", "target_date")
_FORECAST_HEAD = _all(_TEXT, "preset symbol") | _all(_DAY, "origin_date target_date")

FORECAST_SCHEMA = pa.schema(
    _FORECAST_HEAD
    | _all(_NUMBER, "origin_close forecast_close forecast_return")
    | _all(_NUMBER, "lower_80 upper_80 lower_95 upper_95 forecast_range forecast_volume")
    | {"verdict": _TEXT, "model_id": _TEXT, "issued_at": _TIME, "live": _FLAG}
    | {"currency": _TEXT, "calendar": _TEXT, "dividends": _FLAG, "freezes_at": _TIME}
    | {"origin_volume": _NUMBER, "thin": _FLAG, "horizon": _COUNT}
    | _all(_NUMBER, "lower_99 upper_99 volatility prob_up dividend")
    | {"earnings": _FLAG, "bounds_verdict": _TEXT}
)

SCORE_SCHEMA = pa.schema(
    _FORECAST_HEAD
    | {"model_id": _TEXT, "live": _FLAG}
    | _all(_NUMBER, "actual_close actual_return actual_range actual_volume error")
    | _all(_FLAG, "inside_80 inside_95 inside_99")
    | {"horizon": _COUNT}
)

SKIPPED_KEY = ("preset", "symbol", "as_of")
SKIPPED_SCHEMA = pa.schema(
    _all(_TEXT, "preset symbol") | {"as_of": _DAY} | _all(_TEXT, "reason reason_code")
)

RUN_SCHEMA = pa.schema(
    {"as_of": _DAY, "preset": _TEXT, "state": _TEXT, "finished_at": _TIME}
    | _all(_TEXT, "calendar model_id")
    | _all(_COUNT, "forecasts written skipped")
)

EVENT_SCHEMA = pa.schema(
    {"symbol": _TEXT, "date": _DAY, "kind": _TEXT, "time": _TEXT}
    | {"amount": _NUMBER, "announced": _DAY, "source": _TEXT}
)

SYMBOL_SCHEMA = pa.schema(
    {"symbol": _TEXT, "shard": pa.int32(), "source": _TEXT, "calendar": _TEXT}
    | {"first_date": _DAY, "last_date": _DAY, "next_due": _COUNT}
    | {"calendar_from": _TEXT, "currency": _TEXT, "bars": _COUNT, "missing_days": _COUNT}
    | {"rejected": pa.map_(_TEXT, _COUNT), "doubted_date": _DAY, "doubted_reason": _TEXT}
    | {"retired": _FLAG, "outside": _FLAG, "problem": _TEXT, "digest": _TEXT}
    | {"basis": pa.int32(), "refreshed": _DAY, "fund": _FLAG}
    | {"holiday_warning": _TEXT, "replaced_at": _TIME}
)

# Each monthly folder's columns, and the one whose date names a row's month
MONTHLY_SCHEMAS = {
    "forecasts": (FORECAST_SCHEMA, "target_date"),
    "scores": (SCORE_SCHEMA, "target_date"),
    "skipped": (SKIPPED_SCHEMA, "as_of"),
    "runs": (RUN_SCHEMA, "as_of"),
}


def public_schema(folder: str) -> pa.Schema:
    # These two load pandas, which commands that only read do without.
    from nextclose.bars.checks import REJECTED_SCHEMA
    from nextclose.bars.table import SCHEMA

    schemas = {"bars": SCHEMA, "rejected": REJECTED_SCHEMA, "events": EVENT_SCHEMA}
    return schemas.get(folder) or MONTHLY_SCHEMAS[folder][0]


def schema_of(path: str) -> pa.Schema | None:
    """Today's columns for a file of the store, if any format has added to them."""
    if path.startswith(("bars/", "rejected/")):
        return public_schema(path.partition("/")[0])
    schemas = {
        **{f"{folder}/": schema for folder, (schema, _) in MONTHLY_SCHEMAS.items()},
        LATEST: FORECAST_SCHEMA,
        "symbols/": SYMBOL_SCHEMA,
        **{f"models/{table}/": schema for table, schema in MODEL_SCHEMAS.items()},
    }
    return next((schema for start, schema in schemas.items() if path.startswith(start)), None)
