"""A row of results, and how it prints as a line of a Markdown table."""

from dataclasses import dataclass

WIDTHS = (58, 17, 27, 6, 14, 3)


def line_of(*cells: str) -> str:
    return "| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, WIDTHS)) + " |"


HEADER = (line_of("Work", "cua", "Peer", "Ratio", "Target", "Met") + "\n"
          + line_of(*("-" * width for width in WIDTHS)))


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass
class Row:
    """The ratio is cua's figure over the peer's. At most one of the three targets is set."""

    work: str
    value: float
    unit: str
    peer: tuple[str, float] | None = None
    doubt: float = 0
    at_most: float | None = None
    at_least: float | None = None
    ratio_at_most: float | None = None

    @property
    def ratio(self) -> float | None:
        return self.value / self.peer[1] if self.peer and self.peer[1] > 0 else None

    @property
    def met(self) -> bool | None:
        if self.at_most is not None:
            return self.value <= self.at_most
        if self.at_least is not None:
            return self.value >= self.at_least
        if self.ratio_at_most is not None:
            return self.ratio is not None and self.ratio <= self.ratio_at_most
        return None

    def target(self) -> str:
        if self.at_most is not None:
            return f"≤ {figure(self.at_most)} {self.unit}"
        if self.at_least is not None:
            return f"≥ {figure(self.at_least)} {self.unit}"
        return "" if self.ratio_at_most is None else f"ratio ≤ {self.ratio_at_most:.2f}"

    def __str__(self) -> str:
        doubt = f" ± {self.doubt:.2g}" if self.doubt else ""
        return line_of(self.work, f"{figure(self.value)}{doubt} {self.unit}",
                       f"{self.peer[0]} {figure(self.peer[1])} {self.unit}" if self.peer else "",
                       "" if self.ratio is None else f"{self.ratio:.3f}",
                       self.target(), {True: "yes", False: "NO", None: ""}[self.met])
