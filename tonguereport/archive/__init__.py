"""The archive: SQLite and files named by their hash. Nothing here imports torch."""
