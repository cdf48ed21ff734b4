"""Code with a top-level await. One loop serves every call, so what is bound to it lasts."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from types import CodeType

from . import IS_COROUTINE, NAMESPACE

# A task may catch its cancellation. These come to a small part of what a timeout allows.
CANCELLATIONS = 10
SECONDS_FOR_EACH = 0.01


def report_failure(loop: asyncio.AbstractEventLoop, context: dict[str, object]) -> None:
    """What ends the call from within a task is reported as the call's own exception."""
    if not isinstance(context.get("exception"), (KeyboardInterrupt, SystemExit)):
        loop.default_exception_handler(context)


loop = asyncio.new_event_loop()
loop.set_exception_handler(report_failure)


def evaluate(code: CodeType, was_ended: Callable[[], bool]) -> None:
    """A call that is ended takes its own tasks along, and leaves those of earlier calls."""
    earlier = asyncio.all_tasks(loop)
    try:
        result = eval(code, NAMESPACE)
        if code.co_flags & IS_COROUTINE:
            finish(result)
    finally:
        if was_ended():
            cancel(lambda: asyncio.all_tasks(loop) - earlier)


def finish(coroutine: Coroutine[object, object, object]) -> None:
    asyncio.set_event_loop(loop)
    task = loop.create_task(coroutine)
    try:
        loop.run_until_complete(task)
    finally:
        # Interrupted code must not carry on during a later call.
        if not task.done():
            cancel(lambda: set() if task.done() else {task})


def cancel(pending: "Callable[[], set[asyncio.Task[object]]]") -> None:
    for _ in range(CANCELLATIONS):
        # A timeout's signal comes again and again, and so does the tick limit.
        with contextlib.suppress(BaseException):
            if not [task for task in pending() if task.cancel()]:
                return
            run_briefly()
    for task in pending():
        with contextlib.suppress(BaseException):
            if isinstance(coroutine := task.get_coro(), Coroutine):
                coroutine.close()


def run_briefly() -> None:
    timer = loop.call_later(SECONDS_FOR_EACH, loop.stop)
    try:
        loop.run_forever()
    finally:
        timer.cancel()
