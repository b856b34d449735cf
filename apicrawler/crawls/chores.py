"""Small jobs that are repeated, each on a thread of its own, so that a slow or failing one holds up no other."""

import threading
from collections.abc import Callable

from apicrawler.logs import log


class Chores:
    def __init__(self) -> None:
        self.closing = threading.Event()
        self._threads: list[threading.Thread] = []
        self._alarms = [self.closing]

    def add(self, chore: Callable[[], object], every: float = 1.0, sooner: threading.Event | None = None) -> None:
        self._alarms += filter(None, [sooner])
        self._threads.append(
            threading.Thread(target=self._repeat, args=(chore, every, sooner), name="chores", daemon=True)
        )

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        for alarm in self._alarms:
            alarm.set()

    def join(self) -> None:
        for thread in self._threads:
            thread.join()

    def _repeat(self, chore: Callable[[], object], every: float, sooner: threading.Event | None) -> None:
        last_failure = None
        while True:
            (sooner or self.closing).wait(every)
            if sooner:
                sooner.clear()
            if self.closing.is_set():
                return
            try:
                chore()
                last_failure = None
            except Exception as error:
                if repr(error) != last_failure:
                    log("crawls").exception("a chore failed, and will be tried again")
                last_failure = repr(error)
