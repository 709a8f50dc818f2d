"""The file that the `scorecard` method wrote in its first format."""

from typing import Any

from mgnam.export.bands import Bands
from mgnam.export.scorecard import Card, Characteristic


def card_of_format_1(stored: dict[str, Any]) -> Card:
    """There a category listed the bin of each level, and an unseen level counted as missing."""
    parts = []
    for old in stored["characteristics"]:
        bands, values = Bands(tuple(old["cuts"]), tuple(old["codes"])), old["values"]
        if (bins := old["levels"]) is not None:
            bands = Bands(levels=tuple(bins))
            values = [values[-1], *(values[own] for own in bins.values()), values[-1]]
        parts.append(Characteristic({old["feature"]: 1}, bands=bands, effects=tuple(values)))
    codes = {part.feature: part.bands.codes for part in parts if part.bands.codes}
    return Card(stored["intercept"], tuple(parts), codes)
