"""The answer to a call: JSON of a bounded size."""

import json
import os
import sys
from types import ModuleType

from . import StandardImports
from .execution import NAMESPACE, Execution
from .values import Copier, bounded, is_key, name_of

LONGEST_TEXT = 256 << 10
# These sizes are those of a Copier.
LARGEST_VARIABLE = 1 << 20
LARGEST_IN_ALL = 2 << 20
MOST_VARIABLES = 1000


def text_of(value: object) -> str:
    with StandardImports():
        from .brief import brief
    return brief(value)


def variables() -> dict[str, object]:
    found: dict[str, object] = {}
    room = LARGEST_IN_ALL
    for name, value in list(NAMESPACE.items()):
        if not is_key(name) or name.startswith("_") or issubclass(type(value), ModuleType):
            continue
        offered = min(room, LARGEST_VARIABLE)
        copier = Copier(offered)
        try:
            found[name] = copier.copy(value)
            room -= offered - copier.room
        except Exception:  # A thread may be changing it, too.
            found[name] = text_of(value)
        if len(found) == MOST_VARIABLES:
            break
    return found


def exception_of(execution: Execution, error: BaseException) -> dict[str, str]:
    with StandardImports():
        from .tracebacks import show
    traceback = show(execution, error)
    return {
        "type": name_of(error),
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
