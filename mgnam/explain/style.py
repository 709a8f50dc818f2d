"""Colours and lettering that all figures share."""

from mgnam.phrases import printable

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
BLUE, VERMILION, GREEN, ORANGE, PURPLE = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7"
INK, GREY, PALE = "#1f2328", "#666d76", "#c9ced4"


def tick(value: float, _position: object = None) -> str:
    for limit, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if max(limit, 1e4) <= abs(value) < 1e13:
            return tick(value / limit) + suffix
    return f"{value:z.6g}".replace("-", "\N{MINUS SIGN}")


def shortened(name: str, most: int) -> str:
    """A name that can be drawn, less as much of its middle as it takes to have so few letters."""
    name = printable(name)
    if len(name) <= most:
        return name
    return f"{name[: most // 2]}\N{HORIZONTAL ELLIPSIS}{name[-((most - 1) // 2) :]}"
