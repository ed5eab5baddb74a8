"""Several presets in one run, of which one that fails costs only its own results."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import pyarrow as pa

from nextclose.errors import DamageError, NextcloseError
from nextclose.model.settings import Settings
from nextclose.pipeline.plan import Plan
from nextclose.pipeline.record import Predicted
from nextclose.progress import caution

Result = TypeVar("Result")


def each_preset(
    presets: Sequence[Settings], work: Callable[[Settings], Result]
) -> tuple[list[Result], dict[str, str]]:
    """The results in order, and each failed preset's error. If all fail, the first is raised."""
    results, errors = [], {}
    for settings in presets:
        try:
            results.append(work(settings))
        except NextcloseError as error:
            if isinstance(error, DamageError):
                raise
            errors[settings.name] = error
    if not results:
        raise next(iter(errors.values()))
    for name, failure in errors.items():
        caution(f"Preset {name} failed: {failure}")
    return results, {name: str(failure) for name, failure in errors.items()}


def forecast_each(
    presets: Sequence[Settings],
    plan_for: Callable[[Settings], Plan],
    carry_out: Callable[[Plan], Predicted],
) -> tuple[list[Plan], Predicted]:
    """Make and carry out each preset's plan. Give the plans that were done, and the results."""
    done, failed = each_preset(presets, lambda each: (plan := plan_for(each), carry_out(plan)))
    days = [day for _, result in done for day in result.days]
    differing = pa.concat_tables(result.differing for _, result in done)
    return [plan for plan, _ in done], Predicted(days, differing, failed=failed)
