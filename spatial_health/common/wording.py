"""Numbers and lists as messages show them."""

from collections.abc import Sequence

from spatial_health.model.errors import printable


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def about(is_estimate: bool) -> str:
    """What goes before a figure."""
    return "about " if is_estimate else ""


def first_few(texts: Sequence[str], most: int = 5, between: str = ", ") -> str:
    more = f"{between.strip(', ')} and {len(texts) - most:,} more" if len(texts) > most else ""
    return between.join(texts[:most]) + more


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The rows of a table as indented lines, with each column padded to its widest cell."""
    shown = [[*map(printable, row)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in shown]


def figure(value: float, *limits: float) -> str:
    """Round `value` to few digits, but enough to keep it on the same side of each limit."""
    for digits in range(3, 17):
        rounded = float(f"{value:.{digits}g}")
        if all(
            (rounded > limit, rounded < limit) == (value > limit, value < limit) for limit in limits
        ):
            break
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{rounded:.15g}"


def percent(ratio: float, *limits: float) -> str:
    return figure(ratio * 100, *(limit * 100 for limit in limits)) + "%"


def limit_percent(ratio: float) -> str:
    """With all the digits that the user gave."""
    return f"{ratio * 100:g}%"


def without_noise(value: float) -> float:
    """Rounded, so that floating-point error cannot carry a value over a limit that it equals."""
    return round(value, 9)


def distance(metres: float) -> str:
    if metres >= 10_000:
        return f"{metres / 1000:,.0f} km"
    return f"{metres:,.0f} m" if metres >= 100 else f"{metres:.3g} m"


def area(square_metres: float) -> str:
    return (
        f"{figure(square_metres / 1e6)} km²"
        if square_metres >= 1e6
        else f"{figure(square_metres)} m²"
    )


def duration(seconds: float) -> str:
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 3 * length:
            return plural(int(seconds // length), unit)
    return plural(round(seconds), "second")


EXAMPLES = 3
"""How many values or files a finding shows."""


def example(value: str) -> str:
    """A row's value, cut to fit a line."""
    return value[:60] + ("…" if (len(value) > 60) else "") or "(blank)"
