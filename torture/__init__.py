"""Trials that hold the whole product to its promises under faults. `make torture` runs them."""
