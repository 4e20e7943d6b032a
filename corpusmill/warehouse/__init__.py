"""The raw archive, the Parquet tables over it, and what is made from them."""
