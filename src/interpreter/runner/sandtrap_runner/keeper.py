"""A warm interpreter's connection to the session's keeper.

keeper                                  interpreter
call ID + streams, request, answer      started ID PID
                                        ended ID WAIT_STATUS CPU_NANOSECONDS PEAK_BYTES
save ROOM                               saved
                                        died PID WAIT_STATUS CPU_NANOSECONDS PEAK_BYTES  (of a fork)
"""

import os
import socket
import sys
from array import array

DESCRIPTORS_OF_A_CALL = 5


class Keeper:
    def __init__(self) -> None:
        self.socket = socket.socket(fileno=int(sys.argv[1]))
        self.socket.set_inheritable(False)

    def receive(self) -> tuple[bytes, int, list[int]]:
        descriptors = array("i")
        room = socket.CMSG_SPACE(DESCRIPTORS_OF_A_CALL * descriptors.itemsize)
        words, extras, _, _ = self.socket.recvmsg(64, room, socket.MSG_CMSG_CLOEXEC)
        if not words:
            os._exit(0)
        for _, _, numbers in extras:
            descriptors.frombytes(numbers)
        verb, number = words.split()
        return verb, int(number), descriptors.tolist()

    def tell(self, *words: object) -> None:
        self.socket.send(" ".join(map(str, words)).encode())
