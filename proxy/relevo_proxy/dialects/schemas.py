"""JSON Schema, and the subsets and variants of it that providers take."""

from collections.abc import Callable
from typing import Any

from relevo_proxy.dialects.bodies import Json, to_json

_MAPS = ("properties", "$defs", "definitions", "patternProperties")
_CHILDREN = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not")
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_NOT_OPENAI_STRICT = frozenset(
    {"patternProperties", "uniqueItems", "allOf", "oneOf", "not", "if", "propertyNames"}
    | {"minProperties", "maxProperties", "contains", "dependentRequired", "prefixItems"}
)
_NOT_ANTHROPIC = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems"),
    *_COUNTS,
)
# Google's older SDKs write a type as its place in this list.
_OPENAPI_TYPES = dict(enumerate(("string", "number", "integer", "boolean", "array", "object"), 1))
_OPENAPI_NAMES = {"any_of": "anyOf", "ref": "$ref", "defs": "$defs", "type_": "type"} | {
    f"{name[:3]}_{name[3:].lower()}": name for name in _COUNTS
}


def _rewrite(schema: Any, edit: Callable[[Json], Json]) -> Any:
    """A copy with `edit` applied to each subschema. It may change the dict that it is given."""
    if isinstance(schema, list):
        return [_rewrite(item, edit) for item in schema]
    if not isinstance(schema, dict):
        return schema
    node = edit(dict(schema))
    for key, value in node.items():
        if key in _MAPS and isinstance(value, dict):
            node[key] = {name: _rewrite(child, edit) for name, child in value.items()}
        elif key in _CHILDREN:
            node[key] = _rewrite(value, edit)
    return node


def _is_object(node: Json) -> bool:
    kind = node.get("type")
    return kind == "object" or "properties" in node or (isinstance(kind, list) and "object" in kind)


def from_openapi(schema: Json) -> Json:
    """Gemini's `parameters` and `responseSchema`, as JSON Schema."""

    def edit(node: Json) -> Json:
        node = {_OPENAPI_NAMES.get(key, key): value for key, value in node.items()}
        node.pop("propertyOrdering", None)
        node.pop("property_ordering", None)
        if isinstance(kind := node.pop("type", None), int):
            kind = _OPENAPI_TYPES.get(kind)
        if isinstance(kind, str | list) and kind != "TYPE_UNSPECIFIED":
            node["type"] = kind.lower() if isinstance(kind, str) else kind
        if isinstance(node.get("$ref"), str):
            node["$ref"] = node["$ref"].replace("#/defs/", "#/$defs/")
        for key in _COUNTS:
            # Protocol buffers write 64-bit integers as strings.
            if isinstance(count := node.get(key), str) and count.isdecimal() and len(count) < 20:
                node[key] = int(count)
        if node.pop("nullable", None):
            if isinstance(node.get("type"), str):
                node["type"] = [node["type"], "null"]
            for key, null in (("enum", None), ("anyOf", {"type": "null"})):
                if isinstance(node.get(key), list):
                    node[key] = [*node[key], null]
        return node

    converted: Json = _rewrite(schema, edit)
    return converted


def object_schema(schema: Json) -> Json:
    """A tool's parameters with the two keys that some providers insist on."""
    if "type" in schema and ("properties" in schema or "$ref" in schema):
        return schema
    return {"type": "object", "properties": {}, **schema}


def for_openai_strict(schema: Json) -> Json | None:
    """The schema with its objects closed, or None if strict mode would change what it allows."""
    fits = True

    def edit(node: Json) -> Json:
        nonlocal fits
        if not _NOT_OPENAI_STRICT.isdisjoint(node) or "(?" in str(node.get("pattern", "")):
            fits = False
        if _is_object(node):
            properties, required = node.get("properties"), node.setdefault("required", [])
            closed = _close(node) and isinstance(properties, dict) and isinstance(required, list)
            fits = fits and closed and all(name in required for name in properties or ())
        return node

    strict: Json = _rewrite(schema, edit)
    return strict if fits else None


def for_anthropic(schema: Json) -> Json | None:
    """The schema with its objects closed and its bounds as descriptions, as Anthropic's SDK
    writes it. None if it has an object of free keys, which Anthropic cannot enforce."""
    fits = True

    def edit(node: Json) -> Json:
        nonlocal fits
        if _is_object(node) and not _close(node):
            fits = False
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
        bounds = {
            key: node.pop(key)
            for key in _NOT_ANTHROPIC
            if key in node and not (key == "minItems" and node[key] in (0, 1))
        }
        if bounds:
            node["description"] = f"{node.get('description', '')} {to_json(bounds)}".strip()
        return node

    closed: Json = _rewrite(schema, edit)
    return closed if fits else None


def _close(node: Json) -> bool:
    """Forbid keys that an object does not list, unless free keys are its purpose."""
    if "additionalProperties" not in node and "properties" in node:
        node["additionalProperties"] = False
    return node.get("additionalProperties") is False


def as_instruction(schema: Json) -> str:
    """Asks in words for what a provider cannot be made to enforce."""
    shape = f", which fits this JSON Schema: {to_json(schema)}" if schema else "."
    return f"Answer with one JSON value and nothing else{shape}"
