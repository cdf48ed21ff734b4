"""The answer to a call: JSON of a bounded size."""

import json
import os
import sys
from types import ModuleType

from . import NAMESPACE, StandardImports
from .request import Request
from .safe_text import bounded, name_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .counting import Counter

LONGEST_TEXT = 256 << 10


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


def exception_of(request: Request, filename: str, error: BaseException) -> dict[str, str]:
    with StandardImports():
        from .tracebacks import show
    traceback = show(request, filename, error)
    return {
        "type": name_of(error),
        "message": bounded(str, error, LONGEST_TEXT),
        "traceback": traceback[-LONGEST_TEXT:],
    }


def describe(
    request: Request,
    filename: str,
    value: object,
    error: "BaseException | None",
    counter: "Counter | None",
) -> dict[str, object]:
    return {
        "value": None if value is None else bounded(repr, value, LONGEST_TEXT),
        "exception": None if error is None else exception_of(request, filename, error),
        "variables": variables() if request.wants_report else {},
        "ticks": None if counter is None else counter.ticks,
        "exceeded_ticks": counter is not None and counter.exceeded is not None,
    }


def send(document: dict[str, object], answer: int) -> None:
    """`answer` is negative where nobody is listening."""
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    try:
        if answer >= 0:
            os.write(answer, text.encode(errors="replace"))
    except OSError as failure:
        print(f"sandtrap: cannot report the result: {failure.strerror}", file=sys.stderr)
