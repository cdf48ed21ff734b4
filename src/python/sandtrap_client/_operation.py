"""One blocking piece of work that another thread can end, and the bridge to asyncio.

All logic in this package blocks. The asynchronous interfaces run it in a thread, under an
`Operation` that they cancel when their task is cancelled.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from ._errors import SandboxCancelledError

T = TypeVar("T")

# Not a context variable, which the callbacks that run on the event loop would inherit.
_this_thread = threading.local()


class Operation:
    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self.loop = loop
        self._cancelled = False
        self._hooks: list[Callable[[], object]] = []
        # Reentrant, since a signal handler may cancel.
        self._lock = threading.RLock()

    @staticmethod
    def current() -> Operation:
        """That of the task for which this thread works, or else a new one."""
        return getattr(_this_thread, "operation", None) or Operation()

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            for hook in self._hooks:
                hook()

    def raise_if_cancelled(self) -> None:
        if self._cancelled:
            raise SandboxCancelledError("the operation was cancelled")

    @contextmanager
    def undisturbed(self) -> Iterator[None]:
        """A cancellation comes either before this block, which then does not run, or after it."""
        with self._lock:
            self.raise_if_cancelled()
            yield

    @contextmanager
    def on_cancel(self, hook: Callable[[], object]) -> Iterator[None]:
        with self._lock:
            self._hooks.append(hook)
            if self._cancelled:
                hook()
        try:
            yield
        finally:
            with self._lock:
                self._hooks.remove(hook)

    def call_back(self, callback: Callable[[T], object], argument: T) -> None:
        """Call the user's function where the user is: on the event loop, if there is one."""
        if self.loop is None:
            callback(argument)
            return

        async def call() -> None:
            outcome = callback(argument)
            if inspect.isawaitable(outcome):
                await outcome

        future = asyncio.run_coroutine_threadsafe(call(), self.loop)
        with self.on_cancel(future.cancel):
            try:
                future.result()
            except concurrent.futures.CancelledError:
                self.raise_if_cancelled()
                raise


async def in_thread(work: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Run blocking work. A cancelled task ends the work, and waits until it has cleared up."""
    operation = Operation(asyncio.get_running_loop())
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        _this_thread.operation = operation
        try:
            outcome.set_result(work(*args, **kwargs))
        except BaseException as error:
            outcome.set_exception(error)

    # The loop's own executor has so few threads that slow commands would hold up all others.
    threading.Thread(target=run, name="sandtrap", daemon=True).start()
    awaitable = asyncio.wrap_future(outcome)
    # After a cancellation nobody else reads the exception, of which asyncio would complain.
    awaitable.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        await asyncio.wait([awaitable])
    except asyncio.CancelledError:
        operation.cancel()
        await asyncio.wait([awaitable])
        raise
    return awaitable.result()
