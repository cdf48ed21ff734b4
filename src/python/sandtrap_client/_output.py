"""A command's output stream, as the client keeps and shows it."""

from __future__ import annotations

import codecs
from collections.abc import Callable

TextCallback = Callable[[str], object]


class Output:
    """Keeps the first `limit` bytes, and hands all of the text to `callback` as it arrives."""

    def __init__(self, limit: int, callback: TextCallback | None = None) -> None:
        self.content = bytearray()
        self.cut = False
        self._limit = limit
        self._callback = callback
        # A read may end within a character.
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def __call__(self, piece: bytes) -> None:
        room = self._limit - len(self.content)
        self.content += piece[:room]
        self.cut = self.cut or len(piece) > room
        self._show(piece, final=False)

    def finish(self) -> bytes:
        self._show(b"", final=True)
        return bytes(self.content)

    def _show(self, piece: bytes, final: bool) -> None:
        if self._callback and (text := self._decoder.decode(piece, final)):
            self._callback(text)
