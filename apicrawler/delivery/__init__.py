"""Brings the outputs to their consumers. The files are the outbox: a delivery is a committed offset into one."""
