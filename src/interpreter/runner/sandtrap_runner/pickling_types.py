"""Pickling the typing module's definitions, which pickle would save by their names alone.

Stored pickles name the functions of this module, so those keep their names and signatures.
"""

from collections.abc import Callable
from typing import Any

Reduction = tuple[Any, ...]


def make(kind: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> object:
    return kind(*arguments, **keywords)


def make_lazy_alias(name: str, holder: list[object]) -> object:
    """Only the type statement puts off looking at the value, which may hold the alias itself."""
    namespace: dict[str, object] = {"__name__": "__main__", "__holder__": holder}
    exec(f"type {name} = __holder__[0]", namespace)
    return namespace[name]


def reduce_alias(alias: Any) -> Reduction:
    name, kind = alias.__name__, type(alias)
    if alias.__type_params__ or kind.__module__ != "typing" or not name.isidentifier():
        return make, (kind, (name, alias.__value__), {"type_params": alias.__type_params__})
    holder: list[object] = []
    return make_lazy_alias, (name, holder), (holder, alias.__value__), None, None, fill_alias


def fill_alias(alias: object, state: tuple[list[object], object]) -> None:
    holder, value = state
    holder.append(value)


def reduce_variable(variable: Any) -> Reduction:
    keywords = {
        name: True
        for name in ("covariant", "contravariant", "infer_variance")
        if getattr(variable, f"__{name}__", False)
    }
    # In `class Node[T: Node]`, neither could be made before the other.
    if "infer_variance" not in keywords:
        if bound := getattr(variable, "__bound__", None):
            keywords["bound"] = bound
        if getattr(variable, "has_default", bool)():
            keywords["default"] = variable.__default__
    arguments = (variable.__name__, *getattr(variable, "__constraints__", ()))
    return make, (type(variable), arguments, keywords)


def reduce_reference(reference: Any) -> Reduction:
    """Without what it was found to mean, which may lead back to it."""
    module = getattr(reference, "__forward_module__", None)
    keywords = {"module": module} if module else {}
    return make, (type(reference), (reference.__forward_arg__,), keywords)


# By the name of the class, since not every version of Python has each.
TYPING_REDUCERS: dict[str, Callable[[Any], Reduction]] = {
    "NewType": lambda it: (type(it), (it.__qualname__, it.__supertype__), vars(it)),
    "TypeAliasType": reduce_alias,
    "TypeVar": reduce_variable,
    "TypeVarTuple": reduce_variable,
    "ParamSpec": reduce_variable,
    "ParamSpecArgs": lambda it: (getattr, (it.__origin__, "args")),
    "ParamSpecKwargs": lambda it: (getattr, (it.__origin__, "kwargs")),
    "ForwardRef": reduce_reference,
}
