"""A session's key-value store."""

from __future__ import annotations

from ._errors import KeyNotFoundError, SerializationError
from ._results import exact_bytes
from ._session import Session


class KeyValueStore:
    """Notes that travel with the session's snapshots, out of its commands' reach."""

    def __init__(self, session: Session, sandbox: object) -> None:
        self._session = session
        # A sandbox closes once nothing refers to it.
        self._sandbox = sandbox

    def get(self, key: str, default: str | None = None) -> str | None:
        value = self.get_bytes(key)
        return default if value is None else value.decode(errors="replace")

    def get_bytes(self, key: str) -> bytes | None:
        try:
            return exact_bytes(self._session.ask(["kv", self._session.flag, "get"], [key]), "value")
        except KeyNotFoundError:
            return None

    def set(self, key: str, value: str | bytes) -> None:
        self._session.ask(["kv", self._session.flag, "set"], [key], stdin=bytes_of(value))

    def delete(self, key: str) -> None:
        self._session.ask(["kv", self._session.flag, "rm"], [key])

    def keys(self, prefix: str = "") -> list[str]:
        return list(self._session.ask(["kv", self._session.flag, "ls"], [prefix])["keys"])


def bytes_of(content: str | bytes) -> bytes:
    if isinstance(content, str):
        try:
            return content.encode()
        except UnicodeEncodeError as error:
            raise SerializationError(f"the text is not valid Unicode: {error}") from None
    if isinstance(content, (bytes, bytearray, memoryview)):
        return bytes(content)
    raise TypeError(f"expected text or bytes, not {type(content).__name__}")
