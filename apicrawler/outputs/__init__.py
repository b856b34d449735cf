"""The three outputs: WARC files, outlinks and triples."""
