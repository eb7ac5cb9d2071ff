"""The files of `vericam compare`."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from vericam_assets.outputs.names import PICTURE, RESULT
from vericam_assets.reports.plots import BLUE, GREY, ORANGE
from vericam_assets.vehicles.comparing import Comparison
from vericam_assets.vehicles.verdicts import CANNOT_ALIGN, DIFFERENT, SAME

_FORMAT = 1
_COLOURS = {SAME: BLUE, DIFFERENT: ORANGE, CANNOT_ALIGN: GREY}


def headline(found: Comparison) -> str:
    if found.score is None:
        return f"{found.verdict}: {found.reason}"
    count = len(found.regions)
    regions = f", {count} region{'s' * (count > 1)}" if count else ""
    return f"{found.verdict} (probability of different {found.score:.2f}{regions})"


def figure_of(found: Comparison) -> Figure:
    """Both photos under the heat map, and dimmed where they were not compared."""
    aspects = [photo.size[0] / photo.size[1] for photo in found.photos]
    width = min(12, 5 * sum(aspects))
    figure = Figure(figsize=(max(6.5, width), width / sum(aspects) + 0.7), layout="constrained")
    figure.suptitle(headline(found), color=_COLOURS[found.verdict], fontsize=11, weight="bold")
    panels = figure.subplots(1, 2, width_ratios=aspects)
    for side, (panel, photo) in enumerate(zip(panels, found.photos, strict=True)):
        pixels = photo.pixels / 255
        if found.score is not None:
            heat = found.maps[side][..., None]
            # Faint enough to leave the mark itself readable.
            tint = colormaps["autumn_r"](heat[..., 0].clip(0))[..., :3]
            opacity = 0.4 * min(1, 2 * found.score) * heat
            pixels = np.where(heat < 0, 0.45 * pixels, pixels + opacity * (tint - pixels))
        panel.imshow(pixels, extent=(0, photo.size[0], photo.size[1], 0))
        for number, region in enumerate(found.regions, 1):
            left, top, across, down = (region.a, region.b)[side]
            gap = 0.012 * max(photo.size)
            corner, sides = (left - gap, top - gap), (across + 2 * gap, down + 2 * gap)
            for colour, line in (("white", 3.2), (ORANGE, 1.6)):
                panel.add_patch(Rectangle(corner, *sides, fill=False, color=colour, linewidth=line))
            label = {"facecolor": ORANGE, "linewidth": 0, "pad": 1.5}
            panel.text(
                *corner,
                str(number),
                color="white",
                fontsize=8,
                va="bottom",
                bbox=label,
                clip_on=True,
            )
        panel.set_title("AB"[side], fontsize=10)
        panel.set_axis_off()
    return figure


def write_comparison(found: Comparison, folder: Path) -> None:
    record = {
        "format": _FORMAT,
        **{name: getattr(found, name) for name in ("verdict", "score", "reason")},
        "regions": [asdict(region) for region in found.regions],
        "compared": dict(zip("ab", found.compared, strict=True)),
        "model": {"name": found.model, "trained_on": found.trained_on},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / RESULT).write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    figure_of(found).savefig(folder / PICTURE, dpi=110, metadata={"Software": None})
