"""Checking a TOML table against a `Struct`, with each value taken as people type it.

What can mean only one thing is accepted, such as `warm = "off"` or `num_ctx = "32k"`. Anything else is refused with
the key and the form that it takes. A refusal never repeats a free text, which may be a secret.
"""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from treadle.errors import TreadleError

T = TypeVar("T", bound=msgspec.Struct)

_SWITCHES = {"on": True, "yes": True, "off": False, "no": False}
_IN_KIBI = re.compile(r"(\d{1,6}) ?k", re.IGNORECASE)


def setting_name(key: str) -> str:
    """`max_steps`, for that and for `Max-Steps`."""
    return re.sub(r"[- ]", "_", key.strip().lower())


def key_for(table: Mapping[str, Any], name: str) -> str:
    """The key under which the user wrote the setting `name`, such as `Max-Steps`. It is `name` if they did not."""
    for key in table:
        if setting_name(key) == name:
            return key
    return name


def by_name(table: Mapping[str, Any], source: object, other_names: Mapping[str, str] | None = None) -> dict[str, Any]:
    """The table with each key in its usual spelling. `other_names` maps what other programs call a key."""
    named: dict[str, Any] = {}
    for key, value in table.items():
        name = setting_name(key)
        name = (other_names or {}).get(name, name)
        if name in named:
            raise TreadleError(f"{source}: {name} is set twice, the second time as {key!r}. Remove one.")
        named[name] = value
    return named


def convert(table: Mapping[str, Any], kind: type[T], source: object) -> T:
    """Check `table` against `kind`. Letter case, and `-` for `_`, make no difference in keys and fixed choices."""
    fields = {field.name: field.type for field in msgspec.structs.fields(kind)}
    values = {}
    for name, value in by_name(table, source).items():
        if name not in fields:
            raise TreadleError(f"{source}: unknown setting {name!r}. The settings are: {', '.join(fields)}.")
        values[name] = checked(name, value, fields[name], source)
    return kind(**values)


def checked(name: str, value: object, annotation: Any, source: object) -> Any:
    """The value of the key `name`, as the type `annotation`."""
    choices = _choices(annotation)
    if choices:
        choice = _as_choice(value)
        if choice not in choices:
            raise TreadleError(f"{source}: {name} cannot be {choice!r}. Choose from: {', '.join(choices)}.")
        return choice
    try:
        return msgspec.convert(value, annotation, strict=False)
    except msgspec.ValidationError:
        return _as_meant(name, value, annotation, source)


def _as_meant(name: str, value: object, annotation: Any, source: object) -> Any:
    """A value that is not of its type as it stands."""
    wanted = inspect.type_info(annotation)
    if isinstance(wanted, inspect.UnionType):
        wanted = wanted.types[0]
    if isinstance(wanted, inspect.DictType) and isinstance(value, dict):
        inner = annotation.__args__[1]
        return {key: checked(f"{name}.{key}", item, inner, source) for key, item in value.items()}
    try:
        return msgspec.convert(_loosely(value, wanted), annotation, strict=False)
    except msgspec.ValidationError:
        raise TreadleError(f"{source}: {name} takes {_described(name, wanted)}.") from None


def _loosely(value: object, wanted: inspect.Type) -> object:
    if not isinstance(value, str):
        return value
    text = value.strip()
    in_kibi = _IN_KIBI.fullmatch(text)
    if isinstance(wanted, inspect.BoolType):
        return _SWITCHES.get(text.lower(), text)
    if isinstance(wanted, inspect.IntType) and in_kibi:
        return int(in_kibi[1]) * 1024
    # With a comma, it could be one item or several.
    if isinstance(wanted, inspect.VarTupleType) and text and "," not in text:
        return [text]
    return text


def _described(name: str, wanted: inspect.Type) -> str:
    if isinstance(wanted, inspect.BoolType):
        return "true or false"
    if isinstance(wanted, inspect.IntType):
        return f"a whole number{_bound(wanted)}, with no unit or comma"
    if isinstance(wanted, inspect.FloatType):
        return f"a number{_bound(wanted)}, with no unit or comma"
    if isinstance(wanted, inspect.VarTupleType):
        return f'a list of texts in quotes. Write it like {name} = ["one", "two"]'
    if isinstance(wanted, inspect.DictType):
        return f'a table. Write it like {name} = {{ name = "value" }}'
    return f'one text in quotes. Write it like {name} = "text"'


def _bound(wanted: inspect.IntType | inspect.FloatType) -> str:
    if wanted.ge is not None:
        return f" of {wanted.ge:g} or more"
    if wanted.gt is not None:
        return f" above {wanted.gt:g}"
    return ""


def _choices(annotation: Any) -> tuple[str, ...]:
    """The texts that a `Literal` allows. Any other type has none."""
    options: tuple[Any, ...] = getattr(annotation, "__args__", ())
    if all(isinstance(option, str) for option in options):
        return options
    return ()


def _as_choice(value: object) -> str:
    """`think = true` means `think = "on"`."""
    if value is True:
        return "on"
    if value is False:
        return "off"
    return str(value).strip().lower()
