"""Code with a top-level await. One loop serves every call, so what is bound to it lasts."""

import asyncio
import contextlib
from collections.abc import Coroutine

loop = asyncio.new_event_loop()


def finish(coroutine: Coroutine[object, object, object]) -> None:
    asyncio.set_event_loop(loop)
    task = loop.create_task(coroutine)
    try:
        loop.run_until_complete(task)
    finally:
        # Interrupted code must not carry on during a later call.
        if task.cancel():
            with contextlib.suppress(asyncio.CancelledError):
                loop.run_until_complete(task)
