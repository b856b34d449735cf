"""How a process that crawls is told to end."""

import signal
import threading


class StopEvent(threading.Event):
    #: Whether the signal was SIGHUP, which the loss of the terminal sends.
    is_hangup = False


def stop_signal() -> StopEvent:
    """Set by SIGTERM, Ctrl-C or a closed terminal. A second Ctrl-C ends the process at once, which loses nothing."""
    stopping = StopEvent()

    def on_signal(number: int, _: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        stopping.is_hangup = stopping.is_hangup or number == signal.SIGHUP
        # Setting the event here could deadlock with the wait that this handler has interrupted.
        threading.Thread(target=stopping.set).start()

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, on_signal)
    return stopping
