"""Two-dimensional embeddings of a dataset, with their regions, clusters and timeline."""
