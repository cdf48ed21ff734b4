"""Host tools, described from a function's signature and docstring."""

from __future__ import annotations

import inspect
import re
import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Union

from ._schema import NoSchemaError, Schema, described, object_schema, schema_of

_ARGUMENTS_SECTION = re.compile(r"^(?:Args|Arguments|Parameters):\n((?:[ \t].*\n|\n)*)", re.M)
_ARGUMENT = re.compile(r"^([ \t]+)(\w+)(?: \(.*?\))?:(.*\n(?:\1[ \t].*\n)*)", re.M)
_SPHINX_ARGUMENT = re.compile(r"^:param (?:[^:\n]* )?(\w+):(.*\n(?:[ \t].*\n)*)", re.M)


class Tool:
    """A function that the sandbox may call, and that runs on the host with the host's rights.

    A bare function does as well, unless it needs another name or description, or a `timeout` in
    seconds. sandtrap checks each call against `input_schema` before the function sees it.
    """

    def __init__(
        self,
        function: Callable[..., object],
        *,
        name: str | None = None,
        description: str | None = None,
        timeout: float | None = None,
    ) -> None:
        self.function = function
        self.name = name or str(getattr(function, "__name__", ""))
        if not (name or self.name.isidentifier()):
            raise TypeError(f"{function!r} has no name: give it one with Tool(..., name=...)")
        summary, notes = _read_docstring(inspect.getdoc(function) or "")
        self.description = summary if description is None else description
        self.timeout = timeout
        hints = _type_hints(self.name, function)
        self.input_schema = _input_schema(self.name, inspect.signature(function), hints, notes)
        self.output_schema: Schema | None = None
        with suppress(NoSchemaError):
            self.output_schema = schema_of(hints.get("return", Any)) or None

    def declaration(self) -> dict[str, Any]:
        """What sandtrap is told of it."""
        fields = {
            "name": self.name,
            "description": self.description,
            "input_schema": self.input_schema,
            "output_schema": self.output_schema,
            "timeout": self.timeout,
        }
        return {key: value for key, value in fields.items() if value is not None}


ToolLike = Union[Tool, Callable[..., object]]


def _type_hints(name: str, function: Callable[..., object]) -> dict[str, Any]:
    if not inspect.isroutine(function):
        raise TypeError(f"the tool {name} must be a function or a method")
    try:
        return typing.get_type_hints(function, include_extras=True)
    except NameError as error:
        raise TypeError(f"the tool {name} has an annotation that is not global: {error}") from None


def _input_schema(
    tool: str, signature: inspect.Signature, hints: Mapping[str, Any], notes: Mapping[str, str]
) -> Schema:
    properties, required = {}, []
    for name, parameter in signature.parameters.items():
        subject = f"the parameter {name} of the tool {tool}"
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"{subject} cannot be passed by name")
        if name not in hints:
            raise TypeError(f"{subject} has no annotation; Any accepts all JSON")
        try:
            properties[name] = described(schema_of(hints[name]), notes.get(name))
        except NoSchemaError as error:
            raise TypeError(f"{subject}: {error}") from None
        # The default itself stays here: it may be a key or a token.
        if parameter.default is parameter.empty:
            required.append(name)
    return object_schema(properties, required)


def _read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """The description, and what an `Args:` section or `:param` lines say of each parameter."""
    text += "\n"
    notes = dict(_SPHINX_ARGUMENT.findall(text))
    for section in _ARGUMENTS_SECTION.findall(text):
        notes.update((name, note) for _, name, note in _ARGUMENT.findall(section))
    description = _SPHINX_ARGUMENT.sub("", _ARGUMENTS_SECTION.sub("", text)).strip()
    return description, {name: " ".join(note.split()) for name, note in notes.items()}
