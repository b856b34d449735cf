"""Fetching, written once for every platform: pacing, deadlines, size caps, the address rule and redaction."""
