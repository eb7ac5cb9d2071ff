"""Templates, in which every value is escaped."""

from pathlib import Path
from typing import Any

import jinja2

from vericam_assets.core.intervals import Estimate
from vericam_assets.reports.pictures import data_uri, thumbnail

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("vericam_assets.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _probability(value: float) -> str:
    return "under 1%" if value < 0.01 else "over 99%" if value > 0.99 else f"{value:.0%}"


def _png(path: Path) -> str:
    return data_uri(path.read_bytes(), "png")


_ENVIRONMENT.filters.update(
    count="{:,.0f}".format,
    score="{:.2f}".format,
    percent="{:.0%}".format,
    probability=_probability,
    interval=Estimate.interval,
    verdict=Estimate.verdict,
    png=_png,
    thumbnail=thumbnail,
)


def render(template: str, **values: Any) -> str:
    return _ENVIRONMENT.get_template(template).render(values)
