"""The Python calls, which work on a frame of bars, without Prefect or a store."""
