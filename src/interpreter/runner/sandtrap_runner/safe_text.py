"""Names and texts of the code's values, whose own methods may lie or raise."""

from collections.abc import Callable


def name_of(value: object) -> str:
    return str(vars(type)["__name__"].__get__(type(value)))


def bounded(spell: Callable[[object], str], value: object, longest: int) -> str:
    try:
        text = str.__str__(spell(value))
    except BaseException as error:
        text = f"<{name_of(value)} that cannot be shown: {name_of(error)}>"
    return text if len(text) <= longest else text[: longest - 3] + "..."
