"""What runs inside a worker's sandbox, without the cost of importing the rest of the client.

A worker never runs a function itself, nor reads a call's data. For each call it receives four
pipes and forks; afterwards it ends every other process, restores the files, and reports.
"""

import struct

#: The worker's first message, followed by the magic number of its bytecode.
GREETING = b"ready"
#: Its message after each call: the wait status of the call's process, and whether it is clean.
REPORT = struct.Struct("=i?")
#: Precedes the pickle in the request pipe.
LENGTH = struct.Struct("=Q")
