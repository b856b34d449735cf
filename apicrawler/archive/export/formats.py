"""The formats' names. The command's help and the routes need them without the writers."""

MEDIA_TYPES = {
    "jsonl": "application/jsonl",
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "parquet": "application/vnd.apache.parquet",
    "ids": "text/plain",
    "turtle": "text/turtle",
    "gexf": "application/gexf+xml",
    "wacz": "application/wacz",
}
