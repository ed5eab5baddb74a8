"""Settings that are checked once, at the entry."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from nextclose.errors import InputError, suggestion


class Checked(BaseModel):
    """A frozen group of settings that reports its first mistake in one line."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(str(part) for part in first["loc"] if isinstance(part, str))
            if first["type"] == "extra_forbidden":
                message = f"unknown setting {name!r}. {suggestion(name, type(self).model_fields)}"
            elif first["type"] == "value_error":
                message = f"{name}: {first['ctx']['error']}".removeprefix(": ")
            elif first["type"] == "missing":
                message = f"the setting {name!r} is missing."
            else:
                rule = first["msg"].replace("Input", "It").replace("valid tuple", "list")
                message = f"{name} is {first['input']!r}. {rule}."
            raise InputError(message) from None
