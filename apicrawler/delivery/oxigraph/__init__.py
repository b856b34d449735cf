"""The embedded store's child processes: one writer, and a reader for each query. Only they import pyoxigraph."""
