"""`cluster` on 100,000 and on 1,000,000 embeddings, both by approximate search on the CPU."""

import json
import sys

from benchmarks.measuring import in_turns, python_process, row, table

COUNTS, DIMENSIONS = (100_000, 1_000_000), 256


def measure(count: int) -> None:
    from benchmarks.vectors import hard_embeddings
    from vericam_assets import cluster
    from vericam_assets.clustering.scores import cluster_scores
    from vericam_assets.parameters import METHOD

    vectors, cameras = hard_embeddings(count, DIMENSIONS)
    # Loading the libraries would add the same to both times, and so flatter their ratio.
    cluster(vectors[: METHOD.search.exact_up_to + 1], device="cpu")
    found = []
    time = in_turns({"ours": lambda: found.append(cluster(vectors, device="cpu"))})["ours"]
    scores = cluster_scores(cameras, found[0])
    counts = f"{scores['groups']:,.0f}", f"{cameras.max() + 1:,}"
    print(json.dumps([time, f"{scores['ari']:.2f}", f"{scores['bcubed_f']:.2f}", *counts]))


def main() -> None:
    table("`cluster`", "Seconds", "Ratio", "Peak GB", "ARI", "BCubed F", "Groups", "Cameras")
    first = None
    for count in COUNTS:
        cost = python_process("-m", __spec__.name, count)
        time, *scores = json.loads(cost.printed)
        first = first or time
        row(f"{count:,}", time, time / first, cost.gigabytes, *scores)


if __name__ == "__main__":
    measure(int(sys.argv[1])) if sys.argv[1:] else main()
