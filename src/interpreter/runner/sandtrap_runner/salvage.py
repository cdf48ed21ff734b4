"""Loading what can still be loaded of a pickle of variables that fails as a whole.

The unpickler that is written in Python lets a step fail and the next one go on. Whatever a failed
step made or filled is damaged, and so is every variable that leads to it.
"""

import contextlib
import pickle
from collections.abc import Callable
from typing import Any, BinaryIO

from .pickling import SETTERS, DefinitionPickler

Step = Callable[[Any], None]
Unpickler: Any = pickle._Unpickler


class Lost:
    """Stands for what could not be made."""


def making(step: Step) -> Step:
    """For a step that takes its operands off the stack before it can fail."""

    def attempt(salvager: "Salvager") -> None:
        try:
            step(salvager)
        except (Exception, SystemExit):
            salvager.stack.append(Lost())

    return attempt


def filling(step: Step) -> Step:
    """For a step that leaves what it fills on top of the stack."""

    def attempt(salvager: "Salvager") -> None:
        try:
            step(salvager)
        except (Exception, SystemExit):
            salvager.damage(salvager.stack[-1])

    return attempt


def call(salvager: "Salvager") -> None:
    arguments, function = salvager.stack.pop(), salvager.stack.pop()
    try:
        if any(type(argument) is Lost for argument in arguments):
            raise pickle.UnpicklingError
        salvager.stack.append(function(*arguments))
    except (Exception, SystemExit):
        if any(function is setter for setter in SETTERS):
            salvager.damage(arguments[0])
        salvager.stack.append(Lost())


def forgiving_steps() -> dict[int, Step]:
    steps: dict[int, Step] = Unpickler.dispatch | {pickle.REDUCE[0]: call}
    for code in pickle.STACK_GLOBAL + pickle.NEWOBJ + pickle.NEWOBJ_EX + pickle.FROZENSET:
        steps[code] = making(steps[code])
    for code in pickle.BUILD + pickle.APPEND + pickle.APPENDS:
        steps[code] = filling(steps[code])
    for code in pickle.SETITEM + pickle.SETITEMS + pickle.ADDITEMS:
        steps[code] = filling(steps[code])
    return steps


class Salvager(Unpickler):  # type: ignore[misc]
    dispatch = forgiving_steps()

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self.damaged: dict[int, object] = {}

    def damage(self, value: object) -> None:
        self.damaged[id(value)] = value


class Inspector(DefinitionPickler):
    """Pickling visits exactly what a value consists of. Nothing is kept."""

    def __init__(self, damaged: dict[int, object]) -> None:
        super().__init__(self)
        self.damaged = damaged

    def write(self, content: object) -> None:
        pass

    def persistent_id(self, value: object) -> None:
        if type(value) is Lost or id(value) in self.damaged:
            raise pickle.PicklingError


def is_whole(value: object, damaged: dict[int, object]) -> bool:
    with contextlib.suppress(Exception, SystemExit):
        Inspector(damaged).dump(value)
        return True
    return False


def salvage(file: BinaryIO, names: list[str], namespace: dict[str, object]) -> list[str]:
    """Returns the names that are lost."""
    salvager = Salvager(file)
    # A file that is cut short still has its first variables.
    with contextlib.suppress(Exception):
        salvager.load()
    lost = [name for name in names if not is_whole(namespace.get(name, Lost()), salvager.damaged)]
    for name in lost:
        namespace.pop(name, None)
    return lost
