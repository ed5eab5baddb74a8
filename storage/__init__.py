"""The Parquet store: schemas, atomic writes, locking and versions."""
