"""Arguments as the types that a schema asks for. Tag forms carry only text, and models quote what they should not."""

import json
from typing import Any

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}


def kinds(schema: Any) -> list[str]:
    """The JSON types that a schema allows, such as `["string", "null"]`. Empty if it does not say."""
    if not isinstance(schema, dict):
        return []
    declared = schema.get("type")
    found = []
    if isinstance(declared, list) and declared:
        found += declared
    elif declared:
        found.append(declared)
    elif "$ref" in schema or "properties" in schema:
        found.append("object")
    for option in schema.get("anyOf") or schema.get("oneOf") or ():
        found += kinds(option)
    return [kind for kind in found if kind in _TYPES]


def coerce(value: Any, schema: Any) -> Any:
    """`value` as a type that `schema` allows: `"3"` becomes 3 for an integer.

    A value that cannot be read as such a type stays as it is, for the tool to refuse.
    """
    wanted = kinds(schema)
    if not wanted:
        return value
    # Between tags all is text, so where a schema allows text as well, a list or an object is the likelier reading.
    structured = [kind for kind in wanted if kind in ("array", "object")]
    if structured and isinstance(value, str):
        parsed = _parsed(value)
        if _fits(parsed, structured):
            value = parsed
    if not _fits(value, wanted):
        value = _converted(value, wanted, schema)
    if isinstance(value, list):
        return [coerce(item, schema.get("items")) for item in value]
    if isinstance(value, dict):
        properties = schema.get("properties") or {}
        return {key: coerce(item, properties.get(key)) for key, item in value.items()}
    return value


def _fits(value: Any, wanted: list[str]) -> bool:
    return any(type(value) in _TYPES[kind] for kind in wanted)


def _converted(value: Any, wanted: list[str], schema: dict[str, Any]) -> Any:
    """`value`, which has none of the `wanted` types, as one of them if it can be."""
    read = _parsed(value) if isinstance(value, str) else value
    if isinstance(read, float) and read.is_integer() and "integer" in wanted:
        return int(read)
    if _fits(read, wanted):
        return read
    if "string" in wanted and isinstance(value, int | float):
        return json.dumps(value)
    if "array" in wanted and isinstance(read, dict):
        return [read]
    if "array" in wanted and isinstance(value, str) and kinds(schema.get("items")) != ["object"]:
        is_broken_json = value.lstrip().startswith("[")
        if not is_broken_json:
            return [line for line in value.splitlines() if line.strip()]
    return value


def _parsed(text: str) -> Any:
    """`text` read as JSON, with Python's `True`, `False` and `None` too. Other text stays as it is."""
    word = text.strip().lower()
    try:
        return json.loads({"true": word, "false": word, "none": "null"}.get(word, text), strict=False)
    except (ValueError, RecursionError):
        return text
