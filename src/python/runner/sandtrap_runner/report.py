"""The answer to a call: JSON of a bounded size."""

import json
import math
import os
import reprlib
import sys
from collections.abc import Callable
from types import ModuleType

from . import StandardImports
from .execution import NAMESPACE, Execution

LONGEST_TEXT = 256 << 10
LONGEST_REPR = 1000
DEEPEST = 32
# Sizes are in characters, with a few added for each item.
SIZE_OF_ITEM = 16
LARGEST_VARIABLE = 1 << 20
LARGEST_IN_ALL = 2 << 20
MOST_VARIABLES = 1000


class BriefRepr(reprlib.Repr):
    """Spells out only the first items, so that a huge container costs no more than a small one."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 3
        self.maxstring = self.maxlong = self.maxother = LONGEST_REPR
        self.maxlist = self.maxtuple = self.maxdict = self.maxset = self.maxfrozenset = 20

    def repr_bytes(self, value: bytes, level: int) -> str:
        return repr(value[:LONGEST_REPR])

    repr_bytearray = repr_bytes


BRIEF = BriefRepr()


def bounded(spell: Callable[[object], str], value: object, longest: int) -> str:
    try:
        text = spell(value)
    except Exception as error:
        text = f"<{type(value).__name__} that cannot be shown: {type(error).__name__}>"
    return text if len(text) <= longest else text[: longest - 3] + "..."


def room_after(value: object, room: int, depth: int = 0) -> int:
    """Negative if the value takes more than `room`, or if JSON would not carry it faithfully."""
    room -= SIZE_OF_ITEM
    if isinstance(value, str):
        return room - len(value)
    if isinstance(value, int):
        return room if value.bit_length() < 64 else -1
    if isinstance(value, float):
        return room if math.isfinite(value) else -1
    if not isinstance(value, (list, tuple, dict)) or depth == DEEPEST:
        return room if value is None else -1
    for item in value:
        if isinstance(value, dict):
            room = room_after(value[item], room - len(item), depth + 1) if is_key(item) else -1
        else:
            room = room_after(item, room, depth + 1)
        if room < 0:
            break
    return room


def is_key(key: object) -> bool:
    return isinstance(key, str) and key.encode(errors="ignore").decode() == key


def variables() -> dict[str, object]:
    found: dict[str, object] = {}
    room = LARGEST_IN_ALL
    for name, value in list(NAMESPACE.items()):
        if not is_key(name) or name.startswith("_") or isinstance(value, ModuleType):
            continue
        offered = min(room, LARGEST_VARIABLE)
        if (left := room_after(value, offered)) >= 0:
            found[name] = value
            room -= offered - left
        else:
            found[name] = bounded(BRIEF.repr, value, LONGEST_REPR)
        if len(found) == MOST_VARIABLES:
            break
    return found


def exception_of(execution: Execution, error: BaseException) -> dict[str, str]:
    with StandardImports():
        from .tracebacks import show
    traceback = show(execution, error)
    return {
        "type": type(error).__name__,
        "message": bounded(str, error, LONGEST_TEXT),
        "traceback": traceback[-LONGEST_TEXT:],
    }


def report(execution: Execution, value: object, notices: dict[str, object], answer: int) -> None:
    """`answer` is negative where nobody is listening."""
    error, counter = execution.error, execution.counter
    document: dict[str, object] = {
        "value": None if value is None else bounded(repr, value, LONGEST_TEXT),
        "exception": None if error is None else exception_of(execution, error),
        "variables": variables() if execution.request.wants_report else {},
        "ticks": None if counter is None else counter.ticks,
        "exceeded_ticks": execution.exceeded_ticks,
    }
    text = json.dumps(document | notices, ensure_ascii=False, separators=(",", ":"))
    try:
        if answer >= 0:
            os.write(answer, text.encode(errors="replace"))
    except OSError as failure:
        print(f"sandtrap: cannot report the result: {failure.strerror}", file=sys.stderr)
