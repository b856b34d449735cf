"""The one process that changes the store."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from pyoxigraph import DefaultGraph, Literal, NamedNode, Quad, RdfFormat, Store, parse

from apicrawler.delivery.oxigraph.child import Message
from apicrawler.home import write_atomically

# A bulk load always writes new files, which many small ones would pile up.
_BULK_BYTES = 2 << 20
# What is in the log is in memory too, and RocksDB by itself lets that grow to hundreds of megabytes.
_MOST_LOGGED = 16 << 20
_THREAD_BYTES = 8 << 20
_MOST_THREADS = 4
_LINES_AT_ONCE = 200
_DROPPED_AT_ONCE = 200_000
_WRITES = NamedNode("urn:apicrawler:writes")


class Writer:
    """Counts its writes both in the store and beside it, since RocksDB drops a damaged log without a word.

    The count is in the store's own default graph, and is taken out before a query could see it.
    """

    def __init__(self, folder: str) -> None:
        self._database, self._count_file = Path(folder, "db"), Path(folder, "writes")
        self._store = Store(self._database)
        counts = self._store.quads_for_pattern(_WRITES, _WRITES, None, DefaultGraph())
        self._writes = max((int(q.object.value) for q in counts if isinstance(q.object, Literal)), default=0)
        noted = self._count_file.read_bytes() if self._count_file.exists() else b"0"
        if not noted.isdigit() or int(noted) > self._writes:
            raise RuntimeError("its latest writes are missing")

    def add(self, nquads: bytes, graph: str) -> Message:
        rejected: list[tuple[str, str]] = []
        try:
            self._load(nquads, NamedNode(graph))
        except SyntaxError:
            nquads = b"\n".join(_sound_lines(nquads.splitlines(), rejected))
            self._load(nquads, NamedNode(graph))
        self._settle()
        lines = nquads.count(b"\n") + (nquads[-1:] not in b"\n")
        return {"delivered": lines, "rejected": rejected}, b""

    def replace(self, ntriples: bytes, graph: str) -> Message:
        name = NamedNode(graph)
        triples = f"GRAPH {name} {{ ?s ?p ?o }}"
        while self._store.query(f"ASK {{ {triples} }}"):  # in parts, since a transaction is held in memory
            self._store.update(f"DELETE {{ {triples} }} WHERE {{ SELECT * {{ {triples} }} LIMIT {_DROPPED_AT_ONCE} }}")
        self._store.remove_graph(name)
        return self.add(ntriples, graph)

    def snapshot(self, _: bytes, folder: str) -> Message:
        """Made of hard links, so it is quick whatever the store's size."""
        if self._writes:
            self._store.flush()  # after which the log holds nothing that could be lost
            write_atomically(self._count_file, b"0")
            self._store.clear_graph(DefaultGraph())
            self._writes = 0
        self._store.backup(folder)
        return {}, b""

    def _load(self, nquads: bytes, graph: NamedNode) -> None:
        if len(nquads) < _BULK_BYTES:
            self._store.load(nquads, RdfFormat.N_QUADS, to_graph=graph)
            return
        threads = min(len(os.sched_getaffinity(0)), _MOST_THREADS, len(nquads) // _THREAD_BYTES + 1)
        cuts = [nquads.rfind(b"\n", 0, len(nquads) * n // threads) + 1 for n in range(threads)]

        def load(start: int, end: int) -> None:
            os.nice(19)  # on Linux, this thread alone: posts vanish, and the index can wait
            self._store.bulk_load(nquads[start:end], RdfFormat.N_QUADS, to_graph=graph)

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(load, cuts, [*cuts[1:], len(nquads)]))

    def _settle(self) -> None:
        self._store.add(Quad(_WRITES, _WRITES, Literal(self._writes + 1)))
        self._store.remove(Quad(_WRITES, _WRITES, Literal(self._writes)))
        self._writes += 1
        # RocksDB does not sync its log, and a flush for each small write would make a file for each index.
        logged = 0
        for log in self._database.glob("*.log"):
            with suppress(FileNotFoundError), log.open("rb") as file:
                os.fsync(file.fileno())
                logged += os.fstat(file.fileno()).st_size
        write_atomically(self._count_file, b"%d" % self._writes)
        if logged > _MOST_LOGGED:
            self._store.flush()


def _problem(nquads: bytes) -> str | None:
    try:
        for _ in parse(nquads, RdfFormat.N_QUADS):
            pass
    except SyntaxError as error:
        return error.msg
    return None


def _sound_lines(lines: list[bytes], rejected: list[tuple[str, str]]) -> list[bytes]:
    """The others are added to `rejected`, each with its reason."""
    sound = []
    for start in range(0, len(lines), _LINES_AT_ONCE):
        some = lines[start : start + _LINES_AT_ONCE]
        suspect = _problem(b"\n".join(some))
        for line in some:
            if suspect and (problem := _problem(line)):
                rejected.append((line.decode(errors="replace"), problem))
            else:
                sound.append(line)
    return sound
