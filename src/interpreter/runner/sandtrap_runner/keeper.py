"""A warm interpreter's connection to the session's keeper.

session/keeper/interpreter_message.hpp has the messages. Each value is spelt LENGTH:BYTES.
"""

import os
import socket
import sys
from array import array

DESCRIPTORS_OF_A_CALL = 5


def _first_value(packet: bytes) -> tuple[bytes, bytes]:
    length, _, rest = packet.partition(b":")
    return rest[: int(length)], rest[int(length) :]


class Keeper:
    def __init__(self) -> None:
        self.socket = socket.socket(fileno=int(sys.argv[1]))
        self.socket.set_inheritable(False)

    def receive(self) -> tuple[bytes, int, list[int]]:
        descriptors = array("i")
        room = socket.CMSG_SPACE(DESCRIPTORS_OF_A_CALL * descriptors.itemsize)
        packet, extras, _, _ = self.socket.recvmsg(128, room, socket.MSG_CMSG_CLOEXEC)
        if not packet:
            os._exit(0)
        for _, _, numbers in extras:
            descriptors.frombytes(numbers)
        verb, rest = _first_value(packet)
        number, _ = _first_value(rest)
        return verb, int(number), descriptors.tolist()

    def tell(self, *words: object) -> None:
        self.socket.send("".join(f"{len(word)}:{word}" for word in map(str, words)).encode())
