"""JSON schemas for the type annotations whose values JSON carries unchanged."""

from __future__ import annotations

import collections.abc
import types
import typing
from typing import Annotated, Any, Literal, Union

Schema = dict[str, Any]

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_ARRAYS = (list, collections.abc.Sequence, collections.abc.Iterable)
_OBJECTS = (dict, collections.abc.Mapping)
_UNIONS = (Union, getattr(types, "UnionType", Union))


class NoSchemaError(TypeError):
    pass


def schema_of(annotation: Any, enclosing: tuple[type, ...] = ()) -> Schema:
    origin = typing.get_origin(annotation) or annotation
    arguments = typing.get_args(annotation)
    if annotation is Any or annotation is object:
        return {}
    if origin is Annotated:
        texts = [note for note in arguments[1:] if isinstance(note, str)]
        return described(schema_of(arguments[0], enclosing), " ".join(texts))
    if origin in _SCALARS:
        return {"type": _SCALARS[origin]}
    if origin is Literal and all(type(choice) in _SCALARS for choice in arguments):
        return {"enum": list(arguments)}
    if origin in _UNIONS:
        return {"anyOf": [schema_of(choice, enclosing) for choice in arguments]}
    if origin in _ARRAYS:
        return {"type": "array", "items": schema_of(arguments[0] if arguments else Any, enclosing)}
    if origin in _OBJECTS and (not arguments or arguments[0] is str):
        values = schema_of(arguments[1] if arguments else Any, enclosing)
        return {"type": "object", "additionalProperties": values}
    if hasattr(annotation, "__required_keys__") and annotation not in enclosing:
        return _typed_dict(annotation, (*enclosing, annotation))
    raise NoSchemaError(
        f"JSON cannot carry {annotation!r}; use str, int, float, bool, None, Literal, a union, "
        "a list, a dict with str keys, or a TypedDict that does not contain itself"
    )


def object_schema(properties: dict[str, Schema], required: list[str]) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def described(schema: Schema, description: str | None) -> Schema:
    return {**schema, "description": description} if description else schema


def _typed_dict(kind: Any, enclosing: tuple[type, ...]) -> Schema:
    properties, required = {}, []
    for name, annotation in typing.get_type_hints(kind, include_extras=True).items():
        # Under postponed annotations, __required_keys__ knows nothing of these two markers.
        marker = getattr(typing.get_origin(annotation), "_name", None)
        is_marked = marker in ("Required", "NotRequired")
        bare = typing.get_args(annotation)[0] if is_marked else annotation
        properties[name] = schema_of(bare, enclosing)
        if marker == "Required" or (not is_marked and name in kind.__required_keys__):
            required.append(name)
    return object_schema(properties, required)
