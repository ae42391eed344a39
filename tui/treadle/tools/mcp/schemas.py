"""A tool's JSON schema in the plain form that every model server passes on whole.

Ollama drops `$ref`, `oneOf`, `allOf` and `const` from a property, and refuses a request in which a property is `true`.
llama.cpp turns all the schemas into one grammar, and refuses every request if a pattern or a length limit does not
suit it. So only the keywords that give a value's shape are sent. The MCP server judges the value anyway.
"""

from functools import partial
from typing import Any
from urllib.parse import unquote

MAX_DEPTH = 12
MAX_INLINED = 200
"""References in one tool. Past either limit a part accepts any value, and the MCP server remains the judge."""

_SHAPES = ("type", "enum", "anyOf", "properties", "items", "prefixItems")
_KEPT = (*_SHAPES, "required", "additionalProperties", "title", "description", "default")
_TOLD_IN_WORDS = ("format", "minimum", "maximum")
"""These help the model to choose a value, so they join the description."""
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def plain_schema(schema: dict[str, Any]) -> dict[str, Any]:
    plain = _Inliner(schema).plain(schema, (), 0)
    plain.pop("title", None)
    kept = {key: value for key, value in plain.items() if value or value is False}
    return {"type": "object", "properties": {}, "required": []} | kept


class _Inliner:
    def __init__(self, root: dict[str, Any]) -> None:
        self._root = root
        self._inlined = 0

    def plain(self, schema: object, within: tuple[str, ...], depth: int) -> dict[str, Any]:
        """`within` holds the references that led here, since a schema may refer to itself."""
        if not isinstance(schema, dict) or depth > MAX_DEPTH:
            return {}
        own = self._own_keywords(schema, within, depth)
        merged = self._referred(schema.get("$ref"), within, depth)
        if isinstance(schema.get("allOf"), list):
            for part in schema["allOf"]:
                merged = _both(merged, self.plain(part, within, depth + 1))
        return _both(merged, own)

    def _own_keywords(self, schema: dict[str, Any], within: tuple[str, ...], depth: int) -> dict[str, Any]:
        """All but `$ref` and `allOf`, with each nested schema made plain."""
        inner = partial(self.plain, within=within, depth=depth + 1)
        own = _kept_keywords(schema)
        own.pop("anyOf", None)
        options = schema.get("anyOf") or schema.get("oneOf")
        if isinstance(options, list):
            plain_options = [inner(option) for option in options if option is not False]
            # An option with no shape, such as one that only requires a property, lets any value through.
            if plain_options and all(option.keys() & _SHAPES for option in plain_options):
                own["anyOf"] = plain_options
        properties = own.pop("properties", None)
        if isinstance(properties, dict):
            own["properties"] = {name: inner(part) for name, part in properties.items() if part is not False}
        for key in ("items", "prefixItems", "additionalProperties"):
            if isinstance(own.get(key), list):
                own[key] = [inner(part) for part in own[key]]
            elif isinstance(own.get(key), dict):
                own[key] = inner(own[key])
        if own.get("items") is True:
            own["items"] = {}
        return own

    def _referred(self, reference: object, within: tuple[str, ...], depth: int) -> dict[str, Any]:
        """The schema that a `$ref` points to. Only a reference into the same schema is followed."""
        if not isinstance(reference, str) or not reference.startswith("#"):
            return {}
        try:
            target = _pointed_to(self._root, reference)
        except (LookupError, TypeError, ValueError):
            return {}
        self._inlined += 1
        if reference not in within and self._inlined <= MAX_INLINED:
            return self.plain(target, (*within, reference), depth + 1)
        if isinstance(target, dict) and "type" in target:
            return {"type": target["type"]}
        return {}


def _kept_keywords(schema: dict[str, Any]) -> dict[str, Any]:
    """The keywords that are sent, without any whose value no server could use."""
    kept = {key: value for key, value in schema.items() if key in _KEPT}
    if "const" in schema:
        kept["enum"] = [schema["const"]]
    for key in ("enum", "required"):
        if not kept.get(key) or not isinstance(kept[key], list):
            kept.pop(key, None)
    types = kept.get("type")
    if not isinstance(types, list):
        types = [types]
    if not types or not all(name in _TYPES for name in types):
        kept.pop("type", None)
    limits = [f"{key}: {schema[key]}" for key in _TOLD_IN_WORDS if key in schema]
    if limits:
        kept["description"] = f"{kept.get('description') or ''} ({', '.join(limits)})".lstrip()
    return kept


def _pointed_to(root: Any, pointer: str) -> Any:
    """Follow a JSON pointer, such as `#/$defs/Item`."""
    target = root
    for step in unquote(pointer).split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        target = target[int(key) if isinstance(target, list) else key]
    return target


def _both(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """One schema with the properties and the requirements of both."""
    merged = first | second
    if "properties" in first and "properties" in second:
        merged["properties"] = first["properties"] | second["properties"]
    if "required" in first and "required" in second:
        merged["required"] = first["required"] + [name for name in second["required"] if name not in first["required"]]
    return merged
