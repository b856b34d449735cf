"""A triple store that speaks the Graph Store Protocol. As on any simulator, `intercept` can make it misbehave."""

import pyoxigraph

from apicrawler.demo.simulator import Answer, Incoming, Simulator

TOKEN = "the-token-of-the-triple-store"


def triples_in(ntriples: bytes) -> set[pyoxigraph.Triple]:
    return {quad.triple for quad in pyoxigraph.parse(ntriples, pyoxigraph.RdfFormat.N_TRIPLES)}


class GraphStore(Simulator):
    def __init__(self) -> None:
        super().__init__()
        self.calls = None
        self.graphs: dict[str, set[pyoxigraph.Triple]] = {}

    def settings(self) -> dict:
        return {"graph_store_url": f"{self.origin}/store", "bearer_token": TOKEN}

    def answer(self, call: Incoming) -> Answer:
        if call.headers.get("authorization") != f"Bearer {TOKEN}":
            return Answer(status=401)
        if len(call.body) != int(call.headers.get("content-length", 0)):  # the sender died
            return Answer(status=400)
        graph = call.query["graph"]
        if call.method == "GET":
            triples = self.graphs.get(graph)
            return Answer(status=404) if triples is None else Answer("".join(f"{t} .\n" for t in triples).encode())
        if call.method == "DELETE":
            return Answer(status=404 if self.graphs.pop(graph, None) is None else 200)
        kept = self.graphs.get(graph, set()) if call.method == "POST" else set()
        kept |= triples_in(call.body)
        self.graphs[graph] = kept
        return Answer()
