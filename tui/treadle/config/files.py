"""Reading the files that users write for treadle."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import webencodings

from treadle.config.settings import Settings
from treadle.errors import TreadleError

MAX_BYTES = 2**20

T = TypeVar("T", bound=msgspec.Struct)


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """The file's text. It is read as UTF-8, unless it begins with the byte order mark of another encoding."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise TreadleError(f"{path} is over the limit of {limit >> 20} MB. Check that it is the right file.")
        return webencodings.decode(data, "utf-8", "strict")[0]
    except OSError as error:
        raise TreadleError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise TreadleError(f"{path}, line {line}, is not UTF-8. Save the file as UTF-8.") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise TreadleError(
            f"{path} is not valid TOML: {error}. "
            "Mend that line; TOML takes only straight quotes and plain spaces, and true and false in lower case."
        ) from None


def setting_name(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def key_for(table: Mapping[str, Any], name: str) -> str:
    """The key under which the user wrote the setting `name`, such as `Max-Steps`. It is `name` if they did not."""
    for key in table:
        if setting_name(key) == name:
            return key
    return name


def convert(values: dict[str, Any], kind: type[T], source: object) -> T:
    """Check `values` against `kind`. Letter case, and `-` for `_`, make no difference in keys and fixed choices."""
    fields = {field.name: field.type for field in msgspec.structs.fields(kind)}
    tidy: dict[str, Any] = {}
    for key, value in values.items():
        name = setting_name(key)
        if name not in fields:
            raise TreadleError(f"{source}: unknown setting {key!r}. The settings are: {', '.join(fields)}.")
        if name in tidy:
            raise TreadleError(f"{source}: {name} is set twice. Remove one.")
        choices = _choices(fields[name])
        if choices:
            value = _as_choice(value)
            if value not in choices:
                raise TreadleError(f"{source}: {name} cannot be {value!r}. Choose from: {', '.join(choices)}.")
        tidy[name] = value
    try:
        return msgspec.convert(tidy, kind, strict=False)
    except msgspec.ValidationError as error:
        raise TreadleError(f"{source}: {str(error).replace('`$.', '`')}. Correct that value or remove it.") from None


def checked_settings(values: dict[str, Any], source: object) -> Settings:
    tables = values.get(key_for(values, "project"), {})
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise TreadleError(f'{source}: settings for a project need its folder. Put them under [project."/path/to/it"].')
    return convert(values, Settings, source)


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
