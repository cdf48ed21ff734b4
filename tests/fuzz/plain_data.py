"""The libFuzzer target, through Atheris, for what a function under `@sandbox` returns."""

import importlib.util
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2] / "src/python/sandtrap_client/_worker/plain.py"
ATOMS = (
    *(type(None), bool, int, float, complex, Decimal, str, bytes, bytearray),
    *(date, time, datetime, timedelta),
)

# By itself, since the package around it needs cloudpickle.
specification = importlib.util.spec_from_file_location("plain", SOURCE)
plain = importlib.util.module_from_spec(specification)
specification.loader.exec_module(plain)


def outline(value):
    """Equal for equal values, NaN included. It fails for all that is not plain data."""
    kind = type(value)
    if kind is dict:
        return [kind.__name__, *map(outline, value.items())]
    if kind in (list, tuple):
        return [kind.__name__, *map(outline, value)]
    if kind in (set, frozenset):
        return [kind.__name__, *sorted(str(outline(item)) for item in value)]
    assert kind in ATOMS, kind
    return hex(value) if kind is int else repr(value)


def attempt(text):
    try:
        value = plain.decode(text)
    except plain.NotPlainError:
        return
    try:
        expected = outline(value)
    except RecursionError:
        # Reading takes fewer frames for each level than outlining and writing do.
        return
    assert outline(plain.decode(plain.encode(value))) == expected


if __name__ == "__main__":
    import atheris

    atheris.instrument_all()
    atheris.Setup(sys.argv, attempt)
    atheris.Fuzz()
