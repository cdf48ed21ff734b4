"""Figures, their targets, and the Markdown that shows them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

LONGEST_BAR = 40


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def missed(self) -> bool:
        if self.at_least is not None:
            return self.value < self.at_least
        return self.at_most is not None and self.value > self.at_most


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines)


def bar_chart(values: Mapping[str, float], unit: str) -> str:
    scale = LONGEST_BAR / max(values.values())
    width = max(map(len, values))
    bars = [
        f"{name:{width}}  {'█' * round(value * scale)} {value:.1f}{unit}"
        for name, value in sorted(values.items(), key=lambda item: item[1])
    ]
    return "\n".join(["```text", *bars, "```"])


def figure_table(figures: Iterable[Figure]) -> str:
    return table(("Figure", "Measured", "Target", "Met"), map(_figure_row, figures))


def _figure_row(figure: Figure) -> Sequence[str]:
    measured = f"{figure.value:.3f}{figure.unit}"
    if figure.at_least is not None:
        target = f"at least {figure.at_least:g}{figure.unit}"
    elif figure.at_most is not None:
        target = f"at most {figure.at_most:g}{figure.unit}"
    else:
        return figure.name, measured, "", ""
    return figure.name, measured, target, "**no**" if figure.missed else "yes"
