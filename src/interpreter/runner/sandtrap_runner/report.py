"""The answer to a call: JSON of a bounded size."""

import json
import os
import sys
from collections.abc import Callable
from types import ModuleType

from . import StandardImports
from .execution import NAMESPACE, Execution

LONGEST_TEXT = 256 << 10


def name_of(value: object) -> str:
    return str(vars(type)["__name__"].__get__(type(value)))


def bounded(spell: Callable[[object], str], value: object, longest: int) -> str:
    try:
        text = str.__str__(spell(value))
    except BaseException as error:
        text = f"<{name_of(value)} that cannot be shown: {name_of(error)}>"
    return text if len(text) <= longest else text[: longest - 3] + "..."


def variables() -> dict[str, object]:
    public = [
        (name, value)
        for name, value in list(NAMESPACE.items())
        if type(name) is str and name[:1] != "_" and not issubclass(type(value), ModuleType)
    ]
    if not public:
        return {}
    with StandardImports():
        from .values import shown
    return shown(public)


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
