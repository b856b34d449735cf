"""The command as a real process that skips its imports, which take most of a short run."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

_SERVER = multiprocessing.get_context("forkserver")
# None of these starts a thread, or reads the environment, as it is imported.
_SERVER.set_forkserver_preload(
    [
        __name__,
        "apicrawler.cli.commands",
        "apicrawler.cli.foreground",
        "apicrawler.cli.serving",
        "apicrawler.crawls.cluster.leading",
        "apicrawler.crawls.cluster.worker",
        "apicrawler.delivery.embedded",
        "apicrawler.platforms.mastodon",
        "apicrawler.platforms.twitter",
        "apicrawler.platforms.web.platform",
        "apicrawler.store.postgres",
        "pytest",  # without -n, each child imports the script that started the tests
    ]
)


def _become_the_command(arguments, environment, outputs):
    from apicrawler.cli import main

    for number, output in enumerate(outputs, 1):
        os.dup2(output.fileno(), number)
        output.close()
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["apicrawler", *arguments]
    main()


class ForkedCommand:
    """Like `subprocess.Popen`, with text pipes for both outputs."""

    def __init__(self, arguments, env):
        self.args = arguments
        ours, theirs = zip(*(_SERVER.Pipe(duplex=False) for _ in range(2)), strict=True)
        self._process = _SERVER.Process(target=_become_the_command, args=(self.args, env, theirs))
        self._process.start()
        self.pid = self._process.pid
        self.stdout, self.stderr = (os.fdopen(os.dup(end.fileno())) for end in ours)
        for end in ours + theirs:
            end.close()

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def communicate(self, timeout=None):
        with ThreadPoolExecutor() as pool:
            outputs = [pool.submit(output.read) for output in (self.stdout, self.stderr)]
            try:
                self.wait(timeout)
            finally:
                self.kill()  # or the readers would wait for ever
        return tuple(output.result() for output in outputs)

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
