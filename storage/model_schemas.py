"""The columns of the three tables under models/."""

import pyarrow as pa

_TEXT, _DAY, _COUNT, _NUMBER = pa.string(), pa.date32(), pa.int64(), pa.float64()
_NUMBERS = pa.list_(_NUMBER)
# As pandas writes text, so that these files share one schema with those of every older model
_LONG_TEXT = pa.large_string()

# Each bound's distance from the forecast on an ordinary day, in expected moves
MULTIPLIERS = [f"multiplier_{name}" for name in ("lower_95", "lower_80", "upper_80", "upper_95")]
SHAPE = ["share_below", "lower_scale", "upper_scale", "lower_tail", "upper_tail"]

MODEL_SCHEMAS: dict[str, pa.Schema] = {
    "summaries": pa.schema(
        {
            **dict.fromkeys(("model_id", "preset", "calendar"), _TEXT),
            "as_of": _DAY,
            "trained_at": pa.timestamp("us", "UTC"),
            "sequence": _COUNT,
            "settings": _TEXT,
            "universe": pa.list_(_TEXT),
        }
    ),
    "fits": pa.schema(
        {
            **dict.fromkeys(("model_id", "regression", "symbol"), _TEXT),
            **dict.fromkeys(("first_target", "last_target"), _DAY),
            "rows": _COUNT,
            "ridge": _NUMBER,
            "terms": pa.list_(_TEXT),
            **dict.fromkeys(("coefficients", "scaled_coefficients", "centre", "spread"), _NUMBERS),
            "varies": pa.list_(pa.bool_()),
            "problem": _TEXT,
            "steps": _COUNT,
            **dict.fromkeys(("converged", "diverged"), pa.bool_()),
            "cost_steps": pa.list_(_COUNT),
            "costs": _NUMBERS,
            **dict.fromkeys(("outcome", "definition"), _TEXT),
            **dict.fromkeys(("lasso", "excess_cost"), _NUMBER),
        }
    ),
    "evidence": pa.schema(
        {
            **dict.fromkeys(("model_id", "symbol", "verdict"), _LONG_TEXT),
            "forecasts": _COUNT,
            **dict.fromkeys(("r2", "mae", "rmse", "mae_no_change", "rmse_no_change"), _NUMBER),
            **dict.fromkeys(("hit_rate", "always_up", "dm_statistic", "dm_p", "dm_q"), _NUMBER),
            **dict.fromkeys(("cw_statistic", "cw_p", "cw_q", *MULTIPLIERS), _NUMBER),
            **dict.fromkeys(("r2_vs_constant", "cw_constant_statistic"), _NUMBER),
            **dict.fromkeys(("cw_constant_p", "cw_constant_q"), _NUMBER),
            **dict.fromkeys(("first_target", "last_target"), _DAY),
            "thin": pa.bool_(),
            "horizon": _COUNT,
            **dict.fromkeys(
                (*SHAPE, "coverage_80", "coverage_95", "bounds_p", "bounds_q"), _NUMBER
            ),
            **dict.fromkeys(("bounds_verdict", "suspect"), _LONG_TEXT),
        }
    ),
}
