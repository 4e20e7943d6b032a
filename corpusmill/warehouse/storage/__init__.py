"""The archive, the tables that are made from it, and their index."""
