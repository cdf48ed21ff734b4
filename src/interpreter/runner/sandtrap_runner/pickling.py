"""Pickling what the code itself defined, which pickle would save by its name alone.

Stored pickles name the functions of this module, so those keep their names and signatures.
"""

import contextlib
import enum
import functools
import importlib
import marshal
import os
import pickle
import sys
import types
from collections.abc import Iterator
from importlib.util import MAGIC_NUMBER
from typing import Any

from . import NAMESPACE
from .pickling_types import TYPING_REDUCERS, Reduction

PROTOCOL = 5
# Without it, a class is written in C.
IS_HEAP_TYPE = 1 << 9

FUNCTION_ATTRIBUTES = (
    *("__name__", "__qualname__", "__module__", "__doc__"),
    *("__defaults__", "__kwdefaults__", "__annotations__", "__type_params__", "__dict__"),
)
# What a class must have from the start.
CLASS_ESSENTIALS = ("__module__", "__qualname__", "__slots__", "__orig_bases__")
MADE_WITH_A_CLASS = (types.MemberDescriptorType, types.GetSetDescriptorType)
CACHED_FUNCTION = type(functools.lru_cache(lambda: None))
UNNAMED_TYPES = {value: name for name, value in vars(types).items() if isinstance(value, type)}


class Binding:
    """Sets its variable as it is loaded, since the code that loads the next may need it."""

    def __init__(self, name: str, value: object) -> None:
        self.name = name
        self.value = value

    def __reduce__(self) -> Reduction:
        return bind, (self.name, self.value)


def bind(name: str, value: object) -> None:
    NAMESPACE[name] = value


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


@contextlib.contextmanager
def without_subclass_hooks(classes: list[type]) -> Iterator[None]:
    name = "__init_subclass__"
    hooks = {
        each: vars(each)[name] for each in classes if type(vars(each).get(name)) is classmethod
    }
    try:
        for each in hooks:
            type.__delattr__(each, name)
        yield
    finally:
        for each, hook in hooks.items():
            type.__setattr__(each, name, hook)


def make_class(kind: type, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
    """A class keeps no record of its keywords, so hooks that take some cannot be run again.

    Nor need the code's own be, as what they did is saved. A library's may have a register to fill.
    """
    maker: Any = next(filter(can_be_imported, kind.__mro__))
    if maker.__name__ == "_TypedDictMeta":  # It refuses the bases that it gives its classes.
        maker = type

    def make() -> Any:
        namespace = maker.__prepare__(name, bases)
        for key, value in body.items():
            namespace[key] = value
        made = maker.__new__(kind, name, bases, namespace)
        maker.__init__(made, name, bases, namespace)
        return made

    ancestors = [ancestor for base in bases for ancestor in base.__mro__]
    own = [ancestor for ancestor in ancestors if not can_be_imported(ancestor)]
    with contextlib.suppress(Exception), without_subclass_hooks(own):
        return make()
    with without_subclass_hooks(ancestors):
        return make()


def make_exception(kind: type[BaseException], arguments: tuple[object, ...]) -> BaseException:
    made = kind.__new__(kind, *arguments)
    made.args = arguments
    initialisers = [vars(each).get("__init__") for each in kind.__mro__]
    built_in = next(it for it in initialisers if isinstance(it, types.WrapperDescriptorType))
    with contextlib.suppress(TypeError):
        built_in(made, *arguments)
    return made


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


def set_fields(target: object, fields: dict[str, Any]) -> None:
    """Even those of a frozen class."""
    for name, value in fields.items():
        object.__setattr__(target, name, value)


# Each fills in its first argument.
SETTERS = (set_attributes, set_enum_attributes, set_fields)


def can_be_imported(definition: Any) -> bool:
    if definition.__module__ == "__main__":
        return False
    found: object = sys.modules.get(definition.__module__)
    for name in getattr(definition, "__qualname__", definition.__name__).split("."):
        found = getattr(found, name, None)
    return found is definition


def reduce_function(function: types.FunctionType) -> Reduction:
    home = function.__globals__.get("__name__")
    if getattr(sys.modules.get(home or ""), "__dict__", None) is not function.__globals__:
        home = {**function.__globals__, "__builtins__": importlib.import_module("builtins")}
    attributes = {
        name: getattr(function, name) for name in FUNCTION_ATTRIBUTES if hasattr(function, name)
    }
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


def reduce_exception(error: BaseException) -> Any:
    """Pickle would call the class with the error's args, which its __init__ may not take."""
    kind = type(error)
    names = ("__init__", "__new__", "__reduce__", "__reduce_ex__", "__setstate__")
    written = [name for name in names if isinstance(getattr(kind, name), types.FunctionType)]
    if written != ["__init__"]:
        return NotImplemented
    reduction: Any = error.__reduce__()
    fields = dict(*reduction[2:3])
    for each in kind.__mro__:
        for name, slot in vars(each).items() if "__slots__" in vars(each) else ():
            if isinstance(slot, types.MemberDescriptorType) and hasattr(error, name):
                fields[name] = getattr(error, name)
    return make_exception, (kind, reduction[1]), fields, None, None, set_fields


def reduce_environment(variables: object) -> Reduction:
    """Its values are each call's own, and may be secrets."""
    return getattr, (os, "environb" if variables is os.environb else "environ")


def reduce_marker(marker: object) -> Any:
    """dataclasses compares its markers by identity."""
    module = sys.modules["dataclasses"]
    names = [name for name, value in vars(module).items() if value is marker]
    return (getattr, (module, names[0])) if names else NotImplemented


REDUCERS: dict[type, Any] = {
    types.CodeType: lambda code: (make_code, (MAGIC_NUMBER, marshal.dumps(code))),
    types.CellType: reduce_cell,
    type(os.environ): reduce_environment,
    types.MappingProxyType: lambda view: (types.MappingProxyType, (dict(view),)),
    classmethod: lambda method: (classmethod, (method.__func__,)),
    staticmethod: lambda method: (staticmethod, (method.__func__,)),
    property: lambda it: (property, (it.fget, it.fset, it.fdel, it.__doc__)),
    functools.cached_property: lambda it: (make_cached_property, (it.func, it.attrname)),
}
REDUCERS_BY_VALUE: dict[type, Any] = {
    types.FunctionType: reduce_function,
    CACHED_FUNCTION: lambda it: (make_cached, (it.__wrapped__, it.cache_parameters())),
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
        if issubclass(kind, type) and not can_be_imported(value):
            if value in UNNAMED_TYPES:
                return getattr, (types, UNNAMED_TYPES[value])
            return reduce_class(value) if value.__flags__ & IS_HEAP_TYPE else NotImplemented
        if issubclass(kind, types.ModuleType):
            return reduce_module(value)
        if issubclass(kind, BaseException):
            return reduce_exception(value)
        if kind.__module__ in ("typing", "typing_extensions") and kind.__name__ in TYPING_REDUCERS:
            has_home = hasattr(value, "__name__") and can_be_imported(value)
            return NotImplemented if has_home else TYPING_REDUCERS[kind.__name__](value)
        return reduce_marker(value) if kind.__module__ == "dataclasses" else NotImplemented
