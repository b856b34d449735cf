"""What is done with the stored files: exports, deposits, checks, rebuilding and takedowns."""
