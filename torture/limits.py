"""Tries each limit from both sides, on a daemon whose memory is capped."""

import os
import random
import re
import resource
import signal
from contextlib import closing
from pathlib import Path

from apicrawler.demo.simulator import json_answer
from tests.support.daemons import TOKEN, Commands, write_config
from tests.support.reference import ROOT
from tests.support.sites import Site, html
from torture.boundaries import MIB, SETTINGS, Asker, every_limit

#: The system refuses more than the first, which includes the untouched stacks of threads. The second is really used.
_MOST_RESERVED, _MOST_RESIDENT = 4096 * MIB, 1536 * MIB
_RATE, _CALLS = 20, 40


def run(folder, seed, short):
    faults, table = [], (ROOT / "docs" / "limits.md").read_text()
    with Site() as site, closing(Commands(folder / "home")) as commands:
        daemon, api = _serve(commands, site)
        ask = Asker(api, site, commands)
        limits = [limit for limit in every_limit(ask) if not (short and limit.is_slow)]
        random.Random(seed).shuffle(limits)
        for limit in limits:
            if f"| {limit.name} |" not in table:
                faults.append(f"{limit}: it is not in docs/limits.md")
            if said := limit.attempt(limit.most):
                faults.append(f"{limit}: {abs(limit.most):,} was refused: {said:.300}")
            before = _processor_seconds(daemon.pid)
            if limit.named not in (said := limit.attempt(limit.most + 1)):
                faults.append(f"{limit}: one more should be refused with {limit.named!r}, but got {said!r:.300}")
            if (seconds := _processor_seconds(daemon.pid) - before) > limit.seconds:
                faults.append(f"{limit}: the refusal took {seconds:.1f} s of processor time")
        faults += _too_fast(ask)
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.pid}/status").read_text())[1]) * 1024
        api.get("/health")
        daemon.send_signal(signal.SIGTERM)
        daemon.wait(60)
    assert not faults, "\n".join(faults)
    assert peak < _MOST_RESIDENT, f"the daemon took {peak // MIB:,} MiB"
    return (
        f"{len(limits)} limits held at their value and refused one more, and 2 rates were kept, in {peak // MIB:,} MiB"
    )


def _serve(commands, site):
    platforms = {
        "mastodon": {"base_url": site.origin, "requests_per_second": 0},
        "bluesky": {"base_url": site.origin, "requests_per_second": _RATE},
        "twitter": {"base_url": site.origin, "bearer_token": "a-key-that-opens-nothing"},
    }
    write_config(commands.home, platforms=platforms, **SETTINGS)
    daemon, api = commands.serve(env={"APICRAWLER_TOKEN": TOKEN})
    resource.prlimit(daemon.pid, resource.RLIMIT_DATA, (_MOST_RESERVED, resource.getrlimit(resource.RLIMIT_DATA)[1]))
    return daemon, api


def _processor_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _too_fast(ask):
    """A rate refuses nothing: what is above it waits."""

    def platform():
        ask.site.otherwise = json_answer({"feed": []})
        ask.api.run("bluesky", "timeline", *(f"did:plc:a{number}" for number in range(_CALLS)))

    def website():
        ask.crawl_site(lambda at: {at: html(*range(_CALLS))}, interval=1000 // _RATE)

    for name, crawl in (("requests_per_second", platform), ("interval", website)):
        ask.site.calls.clear()
        crawl()
        times = sorted(call.time for call in ask.site.calls)
        # A busy machine may note the first call late.
        if len(times) < _CALLS or times[-1] - times[0] < 0.8 * (len(times) - 1) / _RATE:
            yield f"{name}: {len(times)} calls came in {times[-1] - times[0]:.2f} s, at a rate of {_RATE} a second"
