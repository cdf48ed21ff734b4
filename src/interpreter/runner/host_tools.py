"""Call the tools that the host offers to this sandbox."""

import contextlib
import json
import os
import socket
from typing import Any

__all__ = ["ToolError", "call", "search"]


class ToolError(Exception):
    """`code` is validation_error, permission_error, timeout or internal_error."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def call(name: str, arguments: Any = None, /, **keywords: Any) -> Any:
    """Returns the tool's output. Its input is `arguments`, or else the keywords."""
    if arguments is not None and keywords:
        raise TypeError("give the input either as one value or as keywords")
    return _ask({"call": name, "input": keywords if arguments is None else arguments})


def search(words: str = "") -> list[dict[str, Any]]:
    """The name, description and schemas of each tool that matches, the best first."""
    return list(_ask({"search": words})) if "SANDTRAP_TOOLS" in os.environ else []


def _ask(request: dict[str, Any]) -> Any:
    if "SANDTRAP_TOOLS" not in os.environ:
        raise ToolError("permission_error", "this sandbox was given no tools")
    try:
        line = json.dumps(request, allow_nan=False, ensure_ascii=False).encode() + b"\n"
    except (TypeError, ValueError) as error:
        raise ToolError("validation_error", f"the input is not JSON: {error}") from None
    try:
        reply = json.loads(_exchange(line))
    except (OSError, ValueError) as error:
        raise ToolError("internal_error", f"the host did not answer: {error}") from None
    if "error" in reply:
        raise ToolError(reply["error"]["code"], reply["error"]["message"])
    return reply["output"]


def _exchange(line: bytes) -> bytes:
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
        connection.connect(os.environ["SANDTRAP_TOOLS"])
        # The host refuses a request that is too large before its end, and says so.
        with contextlib.suppress(ConnectionError):
            connection.sendall(line)
        return replies.readline()
