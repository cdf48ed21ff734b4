"""Pickling what the code itself defined, which pickle would save by its name alone.

Stored pickles name the functions of this module, so those keep their names and signatures.
"""

import contextlib
import enum
import functools
import importlib
import marshal
import pickle
import sys
import types
from importlib.util import MAGIC_NUMBER
from typing import Any, TypeVar

# Its memo has explicit numbers, so one variable that fails to load does not derail the rest.
PROTOCOL = 3

FUNCTION_ATTRIBUTES = (
    *("__name__", "__qualname__", "__module__", "__doc__"),
    *("__defaults__", "__kwdefaults__", "__annotations__", "__dict__"),
)
# What a class must have from the start.
CLASS_ESSENTIALS = ("__module__", "__qualname__", "__slots__", "__orig_bases__")
MADE_WITH_A_CLASS = (types.MemberDescriptorType, types.GetSetDescriptorType)
CACHED_FUNCTION = type(functools.lru_cache(lambda: None))
UNNAMED_TYPES = {value: name for name, value in vars(types).items() if isinstance(value, type)}

Reduction = tuple[Any, ...]


def make_module(name: str, submodules: list[str]) -> types.ModuleType:
    module = importlib.import_module(name)
    for submodule in submodules:
        with contextlib.suppress(Exception):
            importlib.import_module(submodule)
    return module


def make_code(magic: bytes, content: bytes) -> object:
    if magic != MAGIC_NUMBER:
        raise pickle.UnpicklingError("compiled by another version of Python")
    return marshal.loads(content)


def make_function(code: types.CodeType, home: Any, cells: Any) -> object:
    namespace = vars(importlib.import_module(home)) if isinstance(home, str) else home
    return types.FunctionType(code, namespace, closure=cells)


def make_class(kind: type, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> type:
    def fill(namespace: dict[str, Any]) -> None:
        for key, value in body.items():
            namespace[key] = value

    return types.new_class(name, bases, {"metaclass": kind}, fill)


def make_cached(function: Any, parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(function)


def make_cached_property(function: Any, name: str) -> object:
    made: Any = functools.cached_property(function)
    made.attrname = name
    return made


def set_attributes(target: object, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)


def set_enum_attributes(target: Any, attributes: tuple[dict[str, Any], dict[str, Any]]) -> None:
    of_class, of_members = attributes
    set_attributes(target, of_class)
    for name, own in of_members.items():
        vars(target[name]).update(own)


def can_be_imported(definition: Any) -> bool:
    found: object = sys.modules.get(definition.__module__)
    for name in getattr(definition, "__qualname__", definition.__name__).split("."):
        found = getattr(found, name, None)
    return found is definition and definition.__module__ != "__main__"


def reduce_function(function: types.FunctionType) -> Reduction:
    home = function.__globals__.get("__name__")
    if getattr(sys.modules.get(home or ""), "__dict__", None) is not function.__globals__:
        home = {**function.__globals__, "__builtins__": importlib.import_module("builtins")}
    attributes = {name: getattr(function, name) for name in FUNCTION_ATTRIBUTES}
    arguments = (function.__code__, home, function.__closure__)
    return make_function, arguments, attributes, None, None, set_attributes


def reduce_cell(cell: types.CellType) -> Reduction:
    try:
        return types.CellType, (), {"cell_contents": cell.cell_contents}, None, None, set_attributes
    except ValueError:  # It is empty.
        return types.CellType, ()


def public(attributes: dict[str, Any]) -> dict[str, Any]:
    """Without what the enum module keeps for itself."""
    return {
        name: value
        for name, value in attributes.items()
        if not (name.startswith("_") and name.endswith("_"))
        or (isinstance(value, types.FunctionType) and value.__module__ != "enum")
    }


def reduce_class(definition: type) -> Reduction:
    attributes = {
        name: value
        for name, value in vars(definition).items()
        if name != "_abc_impl" and not isinstance(value, MADE_WITH_A_CLASS)
    } | {"__qualname__": definition.__qualname__}
    body = {name: attributes.pop(name) for name in CLASS_ESSENTIALS if name in attributes}
    arguments = (type(definition), definition.__name__, definition.__bases__, body)
    if not issubclass(definition, enum.Enum):
        return make_class, arguments, attributes, None, None, set_attributes
    members = definition.__members__
    body.update({name: member.value for name, member in members.items()})
    methods = {name: value for name, value in public(attributes).items() if name not in members}
    of_members = {name: public(vars(member)) for name, member in members.items()}
    return make_class, arguments, (methods, of_members), None, None, set_enum_attributes


def reduce_module(module: types.ModuleType) -> Reduction:
    if sys.modules.get(module.__name__) is None and not hasattr(module, "__file__"):
        raise pickle.PicklingError("a module that cannot be imported")
    prefix = module.__name__ + "."
    submodules = [name for name in list(sys.modules) if name.startswith(prefix)]
    return make_module, (module.__name__, submodules)


def reduce_marker(marker: object) -> Any:
    """dataclasses compares its markers by identity."""
    module = sys.modules["dataclasses"]
    names = [name for name, value in vars(module).items() if value is marker]
    return (getattr, (module, names[0])) if names else NotImplemented


REDUCERS: dict[type, Any] = {
    types.CodeType: lambda code: (make_code, (MAGIC_NUMBER, marshal.dumps(code))),
    types.CellType: reduce_cell,
    types.MappingProxyType: lambda view: (types.MappingProxyType, (dict(view),)),
    classmethod: lambda method: (classmethod, (method.__func__,)),
    staticmethod: lambda method: (staticmethod, (method.__func__,)),
    property: lambda it: (property, (it.fget, it.fset, it.fdel, it.__doc__)),
    functools.cached_property: lambda it: (make_cached_property, (it.func, it.attrname)),
}
REDUCERS_BY_VALUE: dict[type, Any] = {
    types.FunctionType: reduce_function,
    CACHED_FUNCTION: lambda it: (make_cached, (it.__wrapped__, it.cache_parameters())),
    TypeVar: lambda it: (TypeVar, (it.__name__, *it.__constraints__)),
}


class DefinitionPickler(pickle.Pickler):
    def __init__(self, file: Any) -> None:
        super().__init__(file, PROTOCOL)

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind in REDUCERS:
            return REDUCERS[kind](value)
        if kind in REDUCERS_BY_VALUE and not can_be_imported(value):
            return REDUCERS_BY_VALUE[kind](value)
        if isinstance(value, type) and not can_be_imported(value):
            if value in UNNAMED_TYPES:
                return getattr, (types, UNNAMED_TYPES[value])
            return reduce_class(value)
        if isinstance(value, types.ModuleType):
            return reduce_module(value)
        return reduce_marker(value) if kind.__module__ == "dataclasses" else NotImplemented
