"""A short repr of a value that is not JSON, which runs none of its code but __repr__."""

import reprlib
from collections import deque
from itertools import islice

from .safe_text import bounded, name_of

LONGEST_REPR = 1000
# Python refuses to write much more in decimal, or takes very long.
MOST_BITS = 14_000
ABRIDGED = (int, str, bytes, bytearray, list, tuple, dict, set, frozenset, deque)


class BriefRepr(reprlib.Repr):
    """Spells out only the first items, so that a huge container costs no more than a small one."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 3
        self.maxstring = self.maxlong = LONGEST_REPR
        self.maxlist = self.maxtuple = self.maxdict = self.maxset = 20

    def repr1(self, value: object, level: int) -> str:
        """reprlib would go by the name of the class."""
        kind = type(value)
        is_array = name_of(value) == "array" and vars(kind).get("__module__", "array") == "array"
        if is_array or any(kind is each for each in ABRIDGED):
            return super().repr1(value, level)
        return bounded(repr, value, LONGEST_REPR)

    def repr_int(self, value: int, level: int) -> str:
        bits = value.bit_length()
        return f"<int of {bits} bits>" if bits > MOST_BITS else super().repr_int(value, level)

    def repr_bytes(self, value: bytes, level: int) -> str:
        return repr(value[:LONGEST_REPR])

    repr_bytearray = repr_bytes

    # reprlib would sort and hash the items of these.

    def repr_dict(self, value: dict[object, object], level: int) -> str:
        pairs = list(islice(value.items(), self.maxdict if level > 0 else 0))
        shown = [": ".join(self.repr1(each, level - 1) for each in pair) for pair in pairs]
        return "{" + ", ".join(shown + ["..."] * (len(value) > len(shown))) + "}"

    def repr_set(self, value: "set[object] | frozenset[object]", level: int) -> str:
        items = self.repr_list(list(islice(value, self.maxset + 1)), level)
        return "{" + items[1:-1] + "}" if value else "set()"

    def repr_frozenset(self, value: frozenset[object], level: int) -> str:
        return f"frozenset({self.repr_set(value, level) if value else ''})"


BRIEF = BriefRepr()


def brief(value: object) -> str:
    return bounded(BRIEF.repr, value, LONGEST_REPR)
