"""The files of `split` and of `audit`."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from vericam_assets.core.files import write_record, write_text
from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.outputs.names import CLEANED, REPORT
from vericam_assets.outputs.record import describe
from vericam_assets.parameters import METHOD
from vericam_assets.reports.facts import note_cameras, note_images, note_split
from vericam_assets.reports.pages import render
from vericam_assets.reports.pictures import worth_showing
from vericam_assets.sources.frame_tables import frames_of
from vericam_assets.sources.tables import table_digest, write_table
from vericam_assets.splitting.audit import Audit, without_leaks
from vericam_assets.splitting.leakage import Leak
from vericam_assets.splitting.plans import title
from vericam_assets.splitting.result import FairSplit

SUMMARY_FORMAT = 1
_EVIDENCE = 24
_SIZES = ("images", "cameras", "share")


def write_split(
    discovery: DiscoveryResult,
    split: FairSplit,
    folder: Path,
    history: object = None,
    page: str = REPORT,
) -> dict[str, float]:
    """Returns each partition's size and leak."""
    write_table(split.table, folder / "splits.csv")
    write_table(split.skipped, folder / "skipped.csv")
    note_cameras(discovery, split.table, folder)
    note_split(split.table, folder)
    partitions, classes = dict[str, dict[str, Any]](), split.classes
    for name, share in split.plan.shares.items():
        part = split.part(name)
        having = Counter(part["classes"].explode(empty_as_null=False))
        partitions[title(name)] = {
            "images": part.height,
            "share": split.share(name),
            "share_asked": share,
            "cameras": part["camera"].n_unique(),
            "dark_share": (part["daylight"] < METHOD.splitting.dark_below).mean() or 0.0,
            "class_shares": {c: having[c] / max(part.height, 1) for c in classes},
        } | (_figures(split.leaks[name]) if name in split.leaks else {})
    write_record(
        folder / "split.json", SUMMARY_FORMAT, {"partitions": partitions, "notes": split.notes}
    )
    evidence = _evidence(
        discovery, leaks := {title(name): its for name, its in split.leaks.items()}
    )
    values = {
        "discovery": discovery,
        "split": split,
        "leaks": leaks,
        "partitions": partitions,
        "classes": list(classes),
    }
    write_text(folder / page, render("split.html", evidence=evidence, history=history, **values))
    sizes = {f"{name}/{k}": part[k] for name, part in partitions.items() for k in _SIZES}
    return sizes | leak_metrics(leaks)


def leak_metrics(leaks: Mapping[str, Leak]) -> dict[str, float]:
    estimates = {f"{name}/leak": leak.estimate for name, leak in leaks.items()}
    return estimates | {f"{name}/leak_upper": leak.upper for name, leak in leaks.items()}


def write_audit(discovery: DiscoveryResult, audit: Audit, folder: Path) -> None:
    def figures(name: str) -> dict[str, float]:
        unjudged = {"unjudged_fraction": round(audit.unjudged[name], 4)}
        leaking = {"leaking_images": audit.images.filter("leaks", split=name).height}
        return _figures(audit.leaks[name]) | unjudged | leaking

    summary = {
        **figures(audit.partition),
        "partition": audit.partition,
        "partitions": {
            name: {"images": leak.images, **figures(name)} for name, leak in audit.leaks.items()
        },
        "train_images": audit.train_images,
        "skipped_images": audit.unread,
        "unplaced_images": len(audit.unplaced),
        "model": discovery.model,
        "notes": audit.notes,
    }
    note_images(discovery, folder)
    note_split(audit.given, folder)
    write_record(folder / "audit.json", SUMMARY_FORMAT, summary)
    side = {"split": pl.col("image").str.extract("^([^/]*)")} if audit.paired else {}
    write_table(audit.named(audit.skipped.with_columns(**side)), folder / "skipped.csv")
    write_table(audit.images, folder / "images.csv")
    evidence = _all_evidence(audit.leaks).with_columns(pl.col("chance").round(4))
    write_table(audit.named(evidence), folder / "evidence.csv")
    (cleaned := without_leaks(discovery, audit)).write_parquet(folder / CLEANED)
    # An earlier export stays only if it left out the same images.
    describe(folder, cleaned=table_digest(cleaned))
    page = render(
        "audit.html", discovery=discovery, audit=audit, evidence=_evidence(discovery, audit.leaks)
    )
    write_text(folder / REPORT, page)


def _figures(leak: Leak) -> dict[str, float]:
    return {
        "leaked_fraction": round(leak.estimate, 4),
        "leaked_fraction_upper": round(leak.upper, 4),
        "visible_fraction": round(leak.visible, 4),
    }


def _all_evidence(leaks: Mapping[str, Leak]) -> pl.DataFrame:
    parts = [
        leak.evidence.select(pl.lit(name).alias("split"), pl.all()) for name, leak in leaks.items()
    ]
    return pl.concat(parts)


def _evidence(discovery: DiscoveryResult, leaks: Mapping[str, Leak]) -> list[dict[str, Any]]:
    """The pairs that add most to the estimate."""
    if not leaks:
        return []
    weight = pl.col("chance") * pl.col("images").sqrt()
    rows = (
        _all_evidence(leaks)
        .filter(pl.col("chance") > 0)
        .sort(weight, descending=True, maintain_order=True)
    )
    shown = worth_showing(rows, "chance", _EVIDENCE).to_dicts()
    for row in shown:
        pair = pl.DataFrame({"image": [row["image"], row["train_image"]]})
        known = pair.join(discovery.catalogue, on="image", maintain_order="left")
        row["frames"] = frames_of(discovery.source, known)
    return shown
