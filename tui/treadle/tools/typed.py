"""Making a tool from a `Struct` of its arguments.

The struct is the one list of what the tool takes. Its fields give the schema that the model is sent, a call is checked
against that schema, and the tool gets the arguments as an instance. A field with a default is optional.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from types import UnionType
from typing import Annotated, Any, TypeVar, get_args, get_origin

from msgspec import Struct, structs

from treadle.messages import Spellings, ToolKind
from treadle.tools.base import Caption, Prepared, Scope, Tool, spec

Arguments = TypeVar("Arguments", bound=Struct)

Unlisted = Annotated[object, None]
"""An argument that is honoured if a model sends it, but that the schema spends no tokens on. Nothing checks it."""
Flag = Annotated[object, "boolean"]
"""An argument that is listed as a boolean. Models also send it as text, so any value gets through."""

PATH_SPELLINGS = "file file_path file_name target_file absolute_path relative_path relative_workspace_path"
FOLDER_SPELLINGS = f"{PATH_SPELLINGS} dir directory folder dir_path directory_path folder_path target_directory"
CWD_SPELLINGS = "workdir working_dir working_directory dir directory dir_path folder"

_JSON_TYPES = {str: "string", int: "integer"}


def typed_tool(
    name: str,
    description: str,
    arguments: type[Arguments],
    prepare: Callable[[Arguments, Scope], Awaitable[Prepared]],
    *,
    kind: ToolKind,
    caption: Caption,
    spellings: Spellings | None = None,
    offered: Callable[[], bool] = lambda: True,
    schemas: Mapping[str, dict[str, Any]] | None = None,
) -> Tool:
    """`schemas` gives the whole schema of an argument whose type does not say enough, such as a choice of names."""
    required: dict[str, Any] = {}
    optional: dict[str, Any] = {}
    for field in structs.fields(arguments):
        schema = (schemas or {}).get(field.name) or _json_type(field.type)
        if schema is None:
            continue
        if field.required:
            required[field.name] = schema
        else:
            optional[field.name] = schema
    accepted = arguments.__struct_fields__

    async def prepare_typed(given: dict[str, Any], scope: Scope) -> Prepared:
        values = {key: given[key] for key in accepted if given.get(key) is not None}
        return await prepare(arguments(**values), scope)

    described = replace(spec(name, description, required, optional), kind=kind, spellings=spellings)
    return Tool(described, prepare_typed, caption=caption, offered=offered, accepted=accepted)


def _json_type(annotation: Any) -> str | None:
    """The name of a field's type in a JSON schema; None for an unlisted field."""
    if get_origin(annotation) is Annotated:
        stated: str | None = get_args(annotation)[1]
        return stated
    if get_origin(annotation) is UnionType:
        return _JSON_TYPES[get_args(annotation)[0]]
    return _JSON_TYPES[annotation]
