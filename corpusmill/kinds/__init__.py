"""The built-in kinds of document. Each registers by an entry point, as one from another package does."""
