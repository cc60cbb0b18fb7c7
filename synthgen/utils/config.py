"""Reading users' TOML files, with errors that name the invalid key and the nearest valid one."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from blender_scenes.errors import UserError, format_suggestion


class Settings(BaseModel):
    """A frozen TOML table. Keys match in any letter case, and with spaces or hyphens for underscores."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _normalize_keys(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        normalized = {}
        for key, value in table.items():
            field_name = normalize_key(key)
            if field_name not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}; {format_suggestion(field_name, cls.model_fields)}")
            if field_name in normalized:
                raise ValueError(f"{field_name!r} is given twice; keep one")
            normalized[field_name] = value
        return normalized


def normalize_key(key: str) -> str:
    """Convert `key` to snake_case: "Length-M" becomes "length_m"."""
    return "_".join(str(key).replace("-", " ").lower().split())


def normalize_ship_type_name(name: str) -> str:
    """Convert `name` to the spelling of the built-in ship types: "Car Carrier" becomes "car-carrier"."""
    return normalize_key(name).replace("_", "-")


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a UTF-8 TOML file, with or without a byte order mark. Raises UserError if it is malformed."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"{path} is not valid TOML: {error}. Write key = value, with text in straight quotes, "
            "a decimal point in numbers and / in paths."
        ) from None


def validate_settings[SettingsT: BaseModel](
    table: Mapping[str, Any], settings_class: type[SettingsT], source: object
) -> SettingsT:
    """Convert `table` to `settings_class`, or raise UserError with one line per invalid value.

    `source` identifies the table's file or option at the start of each line.
    """
    try:
        return settings_class.model_validate(table)
    except ValidationError as error:
        lines = [_format_validation_error(source, details) for details in error.errors()]
        raise UserError("\n".join(lines)) from None


def _format_validation_error(source: object, details: Mapping[str, Any]) -> str:
    key = ".".join(part for part in details["loc"] if isinstance(part, str))
    cause = details["msg"].removeprefix("Value error, ")
    if key and not isinstance(details["input"], Mapping):
        key += f" = {details['input']!r}"
    return ": ".join(str(part) for part in (source, key, cause) if part)
