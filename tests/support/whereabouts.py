"""A function for a worker process, in a module that is quick to import."""

import os


def where(text: str) -> tuple[int, str]:
    if text == "raise":
        raise ValueError(text)
    return os.getpid(), text
