"""A daemon and workers, each a real process, on one home."""

import signal
import threading
from collections import Counter
from contextlib import contextmanager

import psycopg

from tests.support.archive import Archive
from tests.support.daemons import gaps_of, write_config

#: For tests that wait for a claim to run out. The others must not lose one to a busy machine.
SHORT_CLAIM = 3


class Cluster:
    def __init__(self, commands, section, claim_seconds=15, **sections):
        self.commands, self.section = commands, section | {"claim_seconds": claim_seconds}
        write_config(commands.home, cluster=self.section, **sections)
        self.workers = []

    def serve(self, env=None):
        self.daemon, self.api = self.commands.serve(env=env)
        return self.api

    def add_workers(self, count, *arguments, env=None):
        started = [self.commands.start("worker", *arguments, env=env) for _ in range(count)]
        for process in started:
            process.name, _, rest = process.stdout.readline().partition(" ")
            assert rest.startswith("is ready"), process.stderr.read()
        self.workers += started
        return started

    def kill(self, worker):
        worker.kill()
        worker.wait()
        self.workers.remove(worker)

    @contextmanager
    def frozen(self, worker):
        worker.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            worker.send_signal(signal.SIGCONT)

    def ask(self, query, *values):
        """The first column."""
        with psycopg.connect(self.section["database_url"]) as connection:
            return [row[0] for row in connection.execute(query, values)]

    def writer_of_an_open_file(self):
        """A worker that holds a claim and has committed to a file which it still has open."""
        names = self.ask("SELECT holder FROM partitions JOIN files ON writer = holder WHERE length > 0")
        return next((worker for worker in self.workers if worker.name in names), None)


class Flow:
    """Lets a server answer slowly while faults are dealt, so that the crawl outlasts them on any machine.

    A search gives ten posts a page, since it is the pages that count here.
    """

    def __init__(self, seconds):
        self.seconds, self.freely = seconds, threading.Event()

    def __call__(self, call):
        call.query["max_results"] = "10"
        self.freely.wait(self.seconds)


def assert_each_page_once(crawl, pages):
    archive = Archive(crawl).check()
    urls = [record.fields["WARC-Target-URI"] for record in archive.responses]
    fetched = Counter(url for url in urls if not url.endswith("/robots.txt"))
    assert (len(fetched), set(fetched.values()), gaps_of(crawl)) == (pages, {1}, [])
    return archive
