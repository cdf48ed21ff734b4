"""Tracebacks with the code's own lines, and none of the runner's."""

import contextlib
import linecache
import sys
import traceback
from importlib.util import decode_source

from . import HOME
from .request import Request


def remember(filename: str, source: bytes) -> None:
    with contextlib.suppress(SyntaxError, UnicodeDecodeError):
        lines = [line + "\n" for line in decode_source(source).split("\n")]
        linecache.cache[filename] = (len(source), None, lines, filename)


def drop_own_frames(summary: traceback.TracebackException) -> None:
    pending = [summary]
    while pending:
        each = pending.pop()
        each.stack[:] = [frame for frame in each.stack if not frame.filename.startswith(HOME)]
        related = [each.__cause__, each.__context__, *(getattr(each, "exceptions", None) or [])]
        pending.extend(filter(None, related))


def show(request: Request, filename: str, error: BaseException) -> str:
    """Prints it as Python would, and returns it."""
    if not request.reads_file:
        remember(filename, request.source)
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_code.co_filename != filename:
        frames = frames.tb_next
    summary = traceback.TracebackException(type(error), error, frames)
    drop_own_frames(summary)
    text = "".join(summary.format())
    # The code may have closed or replaced the streams.
    with contextlib.suppress(Exception):
        sys.stdout.flush()
    with contextlib.suppress(Exception):
        if sys.excepthook is sys.__excepthook__:
            sys.stderr.write(text)
        else:
            sys.excepthook(type(error), error, frames)
    return text
