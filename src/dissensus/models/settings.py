"""Turn `--set KEY=VALUE` strings, Python values or a manifest's JSON into a method's typed settings."""

from collections.abc import Mapping
from dataclasses import Field, fields
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed

S = TypeVar("S")


def build_settings(settings_type: type[S], given: Mapping[str, object]) -> S:
    """Fields may be bool, int, float, str, a Literal, a tuple of one of those, or optional."""
    hints, known = get_type_hints(settings_type), _by_key(settings_type)
    values = {}
    for key, value in given.items():
        field = known.get(key.replace("-", "_"))
        if field is None:
            raise DissensusError(f"This method has no setting {key!r}. It has {listed(known, most=30)}.")
        # Importing pydantic takes a tenth of a second, which a model with default settings is spared.
        if repr(value) != repr(field.default):
            values[field.name] = _validated(key, value, hints[field.name])
    return settings_type(**values)


def settings_by_key(settings: Any) -> dict[str, Any]:
    """Undo `build_settings`."""
    return {key: getattr(settings, field.name) for key, field in _by_key(type(settings)).items()}


def require(holds: bool, setting: str, rule: str) -> None:
    """For a settings class's `__post_init__`."""
    if not holds:
        raise DissensusError(f"The setting {setting!r} must be {rule}.")


def _by_key(settings_type: type[Any]) -> dict[str, Field[Any]]:
    """`--set` and saved models go by the key. A field that is renamed keeps it as `metadata={"key": ...}`."""
    return {field.metadata.get("key", field.name): field for field in fields(settings_type)}


def _validated(key: str, value: object, hint: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    kinds = (hint, *get_args(hint))
    if type(None) in kinds and str(value).lower() == "none":
        return None
    typed = value
    if any(get_origin(kind) is tuple for kind in kinds) and not isinstance(value, list | tuple):
        typed = str(value).split(",")
    config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)
    try:
        return TypeAdapter(hint, config=config).validate_python(typed)
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Input ").partition(", unable")[0]
        raise DissensusError(f"The setting {key!r} {cause}, not {value!r}.") from None
