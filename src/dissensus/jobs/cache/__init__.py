"""`cache`: the embeddings that are kept on disk."""
