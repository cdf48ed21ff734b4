"""`@sandbox`: a function whose every call runs in a sandbox."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast, overload

from ._errors import PolicyError, SandboxExecutionError, SerializationError
from ._operation import in_thread
from ._pickling import WRAPPED, pack
from ._pool import call_in_worker
from ._worker import plain
from ._worker_plan import Settings

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def sandbox(function: Function, /) -> Function: ...


@overload
def sandbox(
    *,
    dependencies: Sequence[str] = ...,
    memory_mb: int | None = ...,
    timeout_sec: float = ...,
    cpus: float | None = ...,
    allow_network: bool | Sequence[str] = ...,
    disable_cache: bool = ...,
) -> Callable[[Function], Function]: ...


def sandbox(
    function: Callable[..., Any] | None = None,
    /,
    *,
    dependencies: Sequence[str] = (),
    memory_mb: int | None = None,
    timeout_sec: float = 60,
    cpus: float | None = None,
    allow_network: bool | Sequence[str] = False,
    disable_cache: bool = False,
) -> Any:
    """Run each call of a plain or async function in a clean sandbox with the `agent` profile.

    Arguments and closures are pickled. The return value must be plain data, and an exception
    arrives as `SandboxExecutionError`.

    Args:
        dependencies: Requirements to install. Without any, the function has this Python's packages.
        memory_mb: The memory of a worker, in place of the profile's.
        timeout_sec: The time of one call, apart from waiting for a worker and starting one.
        cpus: How many CPUs' worth of time a worker may use.
        allow_network: True for any public host, or the rules to give to --allow-host.
        disable_cache: Install the dependencies anew for each worker.
    """
    if not (isinstance(timeout_sec, (int, float)) and 0 < timeout_sec < math.inf):
        raise PolicyError(f"timeout_sec is {timeout_sec!r}, not a positive number", "invalid_value")
    if isinstance(allow_network, bool):
        allow_network = ["*"] if allow_network else []
    settings = Settings(
        dependencies=_set_of("dependencies", dependencies),
        memory_mb=memory_mb,
        timeout_sec=timeout_sec,
        cpus=cpus,
        allowed_hosts=_set_of("allow_network", allow_network),
        disable_cache=disable_cache,
    )
    if function is None:
        return functools.partial(_wrap, settings=settings)
    return _wrap(function, settings)


def _set_of(name: str, items: Sequence[str]) -> tuple[str, ...]:
    if not isinstance(items, (list, tuple, set, frozenset)):
        raise PolicyError(f"{name} takes a list of strings, not {items!r}", "invalid_value")
    return tuple(sorted(set(items)))


def _wrap(function: Function, settings: Settings) -> Function:
    if not callable(function):
        raise TypeError(f"@sandbox takes its settings by name, and {function!r} is no function")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{function.__name__} is a generator, which cannot leave a sandbox")

    settings = replace(settings, is_async=inspect.iscoroutinefunction(function))

    def blocking(*args: object, **kwargs: object) -> object:
        return _call(function, settings, args, kwargs)

    async def awaitable(*args: object, **kwargs: object) -> object:
        return await in_thread(_call, function, settings, args, kwargs)

    wrapper = awaitable if settings.is_async else blocking
    functools.update_wrapper(wrapper, function)
    setattr(wrapper, WRAPPED, function)
    return cast(Function, wrapper)


def _call(
    function: Callable[..., object],
    settings: Settings,
    args: Sequence[object],
    kwargs: Mapping[str, object],
) -> object:
    try:
        return _outcome_of(plain.decode(call_in_worker(settings, pack(function, args, kwargs))))
    except plain.NotPlainError as error:
        raise SerializationError(
            f"the return value is not plain data: {error}",
            hint="return built-in containers, text, bytes, numbers, dates or decimals",
        ) from None


def _outcome_of(reply: object) -> object:
    kind, *details = reply if isinstance(reply, list) and reply else [None]
    are_texts = all(isinstance(detail, str) for detail in details)
    if kind == "returned" and len(details) == 1:
        return details[0]
    if kind == "raised" and len(details) == 3 and are_texts:
        raise SandboxExecutionError(*details)
    if kind == "not_plain" and len(details) == 1 and are_texts:
        raise plain.NotPlainError(details[0])
    raise plain.NotPlainError("it is malformed")
