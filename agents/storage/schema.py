"""Validation of the JSON headers of weights files and checkpoints.

The schemas are written for `pydantic_core`, which is pydantic's validation engine. Every game reads
weights as it starts, and pydantic's own models take several times longer to import and build.
"""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic_core import ErrorDetails, SchemaValidator, ValidationError, core_schema
from pydantic_core.core_schema import CoreSchema

from bjenv import checks
from bjenv.checks import InputError
from bjenv.game.counting import CountingSystem
from bjenv.game.rules import RULE_SPECS

ANY_VALUE = core_schema.any_schema()


class _NewerRuleError(Exception):
    """A file has a rule from a later release. Unlike a ValueError, pydantic lets this through."""


def validate(schema: CoreSchema, value: Any) -> Any:
    """Return the value as the schema converts it. Call this inside `reporting_damage`."""
    return SchemaValidator(schema).validate_python(value)


@contextlib.contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    """Turn an error in a file's contents into one line that names the file and the field."""
    try:
        yield
    except _NewerRuleError as error:
        raise InputError(
            f"{path} has the rule {error}, which this bjenv does not know; upgrade bjenv"
        ) from None
    except ValidationError as error:
        raise InputError(f"{path} is damaged: {_describe(error.errors()[0])}") from None
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks {error}") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def json_object(
    required: dict[str, CoreSchema],
    optional: dict[str, CoreSchema] | None = None,
    extra: core_schema.ExtraBehavior = "ignore",
) -> CoreSchema:
    """Return the schema of an object with these keys. `extra` says what to do with any others."""
    fields = {
        key: core_schema.typed_dict_field(schema, required=key in required)
        for key, schema in (required | (optional or {})).items()
    }
    return core_schema.typed_dict_schema(fields, extra_behavior=extra)


def converted(convert: Callable[[Any], Any], schema: CoreSchema = ANY_VALUE) -> CoreSchema:
    """Return a schema that passes a valid value through `convert`, which may still reject it."""

    def convert_or_reject(value: Any) -> Any:
        try:
            return convert(value)
        except TypeError as error:  # pydantic attributes only a ValueError to its field
            raise ValueError(error) from None

    return core_schema.no_info_after_validator_function(convert_or_reject, schema)


def _refuse_newer_rules(rules: Any) -> Any:
    # A release that adds a rule keeps the format's version, so the rule's name is the only sign.
    if isinstance(rules, dict) and (newer := [name for name in rules if name not in RULE_SPECS]):
        raise _NewerRuleError(checks.short_repr(newer[0]))
    return rules


KNOWN_RULES_SCHEMA = converted(_refuse_newer_rules)
COUNTING_SYSTEM_SCHEMA = converted(
    lambda fields: CountingSystem(**fields),
    json_object({"name": ANY_VALUE, "tags": ANY_VALUE}, extra="forbid"),
)


def _describe(error: ErrorDetails) -> str:
    location = error["loc"]
    if error["type"] in ("missing", "extra_forbidden"):
        problem = "lacks" if error["type"] == "missing" else "has the unknown key"
        return f"{_field_name(location[:-1])} {problem} {checks.short_repr(location[-1])}"
    if error["type"] == "value_error":
        return f"in {_field_name(location)}, {error['ctx']['error']}"
    return f"{_field_name(location)} is {checks.short_repr(error['input'])}. {error['msg']}"


def _field_name(location: tuple[int | str, ...]) -> str:
    """Spell a location as in "details.activations[2]"."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(parts).removeprefix(".") or "its header"
