import json

import pytest

from treadle.tools.mcp.schemas import plain_schema

COLOUR = {"type": "string", "enum": ["red", "green"]}
NODE = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}
DEFINITIONS = {"$defs": {"Colour": COLOUR, "Node": NODE, "a/b": COLOUR}, "definitions": {"Old": COLOUR}}


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        (True, {}),
        ({"$ref": "#/$defs/Colour"}, COLOUR),
        ({"$ref": "#/$defs/a~1b"}, COLOUR),
        ({"$ref": "#/definitions/Old", "description": "Ink."}, COLOUR | {"description": "Ink."}),
        ({"allOf": [{"$ref": "#/$defs/Colour"}]}, COLOUR),
        ({"oneOf": [{"$ref": "#/$defs/Colour"}, {"const": 1}]}, {"anyOf": [COLOUR, {"enum": [1]}]}),
        ({"type": "array", "items": {"$ref": "#/$defs/Colour"}}, {"type": "array", "items": COLOUR}),
        ({"properties": {"$ref": True, "never": False}}, {"properties": {"$ref": {}}}),
        ({"$ref": "#/$defs/Node"}, {"type": "object", "properties": {"next": {"type": "object"}}}),
        ({"$ref": "#/$defs/Missing"}, {}),
        ({"$ref": "other.json#/x"}, {}),
        ({"type": "string", "required": True}, {"type": "string"}),
        ({"type": "string", "pattern": "[a-z]+=[a-z]+", "maxLength": 65536}, {"type": "string"}),
        ({"items": {"anyOf": [COLOUR | {"pattern": "(?=a)"}]}, "maxItems": 9999}, {"items": {"anyOf": [COLOUR]}}),
        (
            {"properties": {"pattern": {"type": "string", "minLength": 1}}},
            {"properties": {"pattern": {"type": "string"}}},
        ),
        ({"type": "object", "patternProperties": {"a": {}}, "not": {"$ref": "#/x"}}, {"type": "object"}),
        ({"type": "object", "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, {"type": "object"}),
        ({"type": "any", "enum": [], "anyOf": []}, {}),
        ({"type": "integer", "maximum": 50}, {"type": "integer", "description": "(maximum: 50)"}),
    ],
)
def test_a_property_is_sent_in_the_form_that_ollama_keeps(given, sent):
    schema = {"type": "object", "title": "T", "properties": {"v": given}, "additionalProperties": False, **DEFINITIONS}
    expected = {"type": "object", "properties": {"v": sent}, "required": [], "additionalProperties": False}
    assert plain_schema(schema) == expected


def test_the_parts_of_all_of_are_joined():
    parts = [{"properties": {name: {}}, "required": [name]} for name in "ab"]
    assert plain_schema({"allOf": parts}) == {
        "type": "object",
        "properties": {"a": {}, "b": {}},
        "required": ["a", "b"],
    }


def test_references_that_multiply_stay_small():
    levels = {f"L{n}": {"properties": {key: {"$ref": f"#/$defs/L{n + 1}"} for key in "abcdefgh"}} for n in range(30)}
    assert len(json.dumps(plain_schema({"$ref": "#/$defs/L0", "$defs": levels}))) < 20_000
