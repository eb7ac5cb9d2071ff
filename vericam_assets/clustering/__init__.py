"""From embeddings to camera groups: the affinity graph, Leiden, the naive algorithm, and scores."""
