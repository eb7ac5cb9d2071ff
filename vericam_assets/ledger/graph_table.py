"""A ledger's views and links as one graph of its images."""

import polars as pl

from vericam_assets.ledger.book import Ledger


def graph_table(ledger: Ledger, links: pl.DataFrame) -> pl.DataFrame:
    """`source` and `target` count the images in order of content. A view's first stands for it.

    The `weight` is 1 within a view, and between views the probability that they are one camera.
    """
    views = ledger.exemplars.select("view", anchor="content")
    images = ledger.images.with_row_index("row").join(views, on="anchor", maintain_order="left")
    images = images.select("view", target=pl.col("row").cast(pl.Int64))
    heads = images.group_by("view").agg(pl.min("target")).sort("view")["target"]
    within = images.select(source=heads[images["view"]], target="target", weight=1.0)
    first, second = (pl.lit(heads[links[end]]) for end in ("first", "second"))
    between = links.select(
        source=pl.min_horizontal(first, second),
        target=pl.max_horizontal(first, second),
        weight="probability",
    )
    edges = pl.concat([within.filter(pl.col("source") != pl.col("target")), between])
    return edges.with_columns(pl.col("weight").cast(pl.Float32)).sort("source", "target")
