"""The daemon's clock steps either way during a campaign, and daylight saving time begins and ends."""

import time
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

from apicrawler.dates import DAY, iso, listed, parse_date
from apicrawler.demo.simulator import Answer, Simulator
from torture.oracle import same
from torture.repeating import Campaign, Receiver, starts, whole_spiders
from torture.rig import Rig
from torture.set_clock import Clocks, clocks_of

_HOUR = 3600
_PERIOD = 3
#: Far less than an hour, and enough for a busy machine.
_PATIENCE = 90
_PACIFIC = ZoneInfo("America/Los_Angeles")
_CALLS_A_DAY = 2

#: For each change: a start in New York, a period, and when the three spiders are due in UTC.
_CHANGES = {
    "2031-03-08": [
        ("02:30", "1d", ["03-08T07:30", "03-09T07:30", "03-10T06:30"]),  # on the 9th there is no 02:30
        ("03:30", "1d", ["03-08T08:30", "03-09T07:30", "03-10T07:30"]),
        ("02:30", "24h", ["03-08T07:30", "03-09T07:30", "03-10T07:30"]),
    ],
    "2031-11-01": [
        ("01:30", "1d", ["11-01T05:30", "11-02T05:30", "11-03T06:30"]),  # on the 2nd there are two
        ("02:30", "1d", ["11-01T06:30", "11-02T07:30", "11-03T07:30"]),
        ("02:30", "24h", ["11-01T06:30", "11-02T06:30", "11-03T06:30"]),
    ],
}


def run(folder: Path, seed: int, short: bool) -> str:
    stepped = _steps(folder / "steps", seed, short)
    days = [list(_CHANGES)[seed % 2]] if short else _CHANGES
    return "; ".join([stepped, *(_change_of_time(folder / day, seed, day, short) for day in days)])


def _soon(what: str, missing: Callable[[], object]) -> float:
    """Waits until nothing is missing, and says how long that took."""
    began = time.monotonic()
    while left := missing():
        assert time.monotonic() < began + _PATIENCE, f"{what}, still waiting for {left}"
        time.sleep(0.1)
    return time.monotonic() - began


def _refuse_once(server: Simulator, answer: Answer) -> list[Answer]:
    """The list is empty once it has."""
    answers, usual = [answer], server.intercept

    def refuse(call):
        if call.method == "POST" and not isinstance(server, Receiver):  # a login
            return usual(call)
        server.intercept = usual
        return answers.pop() if answers else usual(call)

    server.intercept = refuse
    return answers


def _cause_waits(rig: Rig, campaign: Campaign, receiver: Receiver) -> None:
    """A retry, a parked limit, a host's pause and a webhook's retry, so that the step falls into them."""
    failing, limited = rig.chance.sample([expected.spec["platform"] for expected in campaign.crawls], 2)
    refusals = [
        _refuse_once(rig.simulators[failing], Answer(status=503, headers={"Retry-After": "4"})),
        _refuse_once(rig.simulators["twitter" if failing != "twitter" else limited], _too_many()),
        _refuse_once(rig.site, _too_many()),
        _refuse_once(receiver, Answer(status=500)),
    ]
    campaign.post(rig.chance.choice(campaign.crawls))
    _soon("before a step", lambda: [left for left in refusals if left])
    time.sleep(rig.chance.random())


def _too_many() -> Answer:
    return Answer(b"{}", 429, {"Retry-After": "4", "X-Rate-Limit-Reset": str(int(time.time()) + 4)})


def _steps(folder: Path, seed: int, short: bool) -> str:
    with Rig(folder, seed) as rig, Receiver() as receiver, clocks_of(rig) as clocks:
        rig.settings["webhooks"] = receiver.settings()
        clocks.start_daemon()
        end, began = clocks.now() + 5 * DAY, time.monotonic()
        period = 1 if short else _PERIOD
        fields = {"period": f"{period}s", "end_date": iso(end)}
        campaign = Campaign(rig, "busy", ["twitter", "bluesky"] if short else rig.simulators, 5, **fields)
        # With no post yet, it has only a time for a mark.
        quiet = Campaign(rig, "quiet", ["twitter"], 0, **fields)
        errors = [3 * DAY] if short else [5, -5, _HOUR, -_HOUR, 3 * DAY, -3 * DAY, 2 * DAY]
        rig.chance.shuffle(errors)
        steps, longest = [step for error in errors for step in (error, -error)], 0.0
        for step in steps:
            if step < 0 or not short:
                _cause_waits(rig, campaign, receiver)
            if step == -2 * DAY:  # as when a machine is set right while it restarts
                rig.kill()
            clocks.step(step)
            if rig.process.poll() is not None:
                clocks.start_daemon()
            for expected in campaign.crawls:
                campaign.post(expected)
            if step == -3 * DAY and not clocks.error:
                quiet.post(quiet.crawls[0])
            took = _soon(f"after a step of {step} s", lambda: campaign.behind() + quiet.behind())
            longest = max(longest, took)

        most = (time.monotonic() - began) / period + len(steps) + 3
        for expected in rig.expected.values():
            expected.gaps.add("carried_over")
        clocks.go_to(end + 60)
        totals, count = rig.check(), 0
        for name, expected in rig.expected.items():
            spiders = whole_spiders(rig, name, expected.gaps)
            again = sum(later <= earlier for earlier, later in pairwise(starts(spiders)))
            assert len(spiders) <= most and again <= len(errors), f"{name} has doubled spiders: {starts(spiders)}"
            _check_webhooks(receiver, name, len(spiders))
            count += len(spiders)
    return (
        f"{len(steps)} steps of up to 3 days among {count} spiders, "
        f"new posts at most {longest:.0f} s after a step: {totals}"
    )


def _check_webhooks(receiver: Receiver, name: str, spiders: int) -> None:
    _soon(f"{name}: webhooks", lambda: max(spiders - len(receiver.spiders_of(name)), 0))
    same(f"{name}: webhooks", receiver.spiders_of(name), range(1, spiders + 1))


def _due(rig: Rig, now: float) -> list[tuple]:
    """The spiders that run, or should."""
    due = []
    for crawl in rig.api.get("/crawls"):
        if spider := next((spider for spider in crawl["spiders"] if spider["status"] != "finished"), None):
            until = spider["waiting_until"] if spider["waiting_reason"] else spider["dates"]["start_date"]
            if spider["status"] != "waiting" or until <= listed(now):
                due.append((crawl["id"], spider["id"], spider["status"], until))
    return due


def _note_calls(simulator: Simulator, clocks: Clocks) -> list[datetime]:
    calls = []
    simulator.intercept = lambda _: calls.append(datetime.fromtimestamp(clocks.now(), _PACIFIC))
    return calls


def _change_of_time(folder: Path, seed: int, day: str, short: bool) -> str:
    """Hour by hour through three nights. Google's days begin at midnight Pacific time."""
    begin = parse_date(f"{day}T04:31")
    hours = [begin + hour * _HOUR for hour in range(54) if not short or hour % 24 < 6]
    with Rig(folder, seed) as rig, clocks_of(rig) as clocks:
        rig.simulators["youtube"].searches_per_day = _CALLS_A_DAY
        rig.settings["platforms"]["youtube"] = rig.simulators["youtube"].settings()
        rig.settings["platforms"]["google_plus"]["daily_budget"] = _CALLS_A_DAY
        calls = {name: _note_calls(rig.simulators[name], clocks) for name in ("youtube", "google_plus")}
        clocks.go_to(begin - 60)
        api, timetables = clocks.start_daemon(), {}
        dates = {"end_date": iso(hours[-1] + 60), "timezone": "America/New_York"}
        for start, period, due in _CHANGES[day]:
            crawl = api.create("mastodon", "hashtag", "helium", start_date=f"{day}T{start}", period=period, **dates)
            timetables[crawl] = [parse_date(day[:5] + each) for each in due]
        for platform in (*calls, "twitter"):  # each start of the last also makes the waiting ones look at the time
            api.create(platform, "search", "helium", start_date=iso(begin - 1), period="1h", **dates)
        for hour in (*hours, hours[-1] + 120):  # the last is after the final passes are due
            clocks.go_to(hour)
            _soon(f"at {iso(hour)}", lambda hour=hour: _due(rig, hour))

        for crawl, due in timetables.items():
            spiders = whole_spiders(rig, crawl)
            assert starts(spiders) == due, f"spiders are planned at {list(map(iso, starts(spiders)))}"
            delays = [real - planned for real, planned in zip(starts(spiders, "actual_start_date"), due, strict=True)]
            assert all(0 <= delay < _HOUR for delay in delays), f"spiders started {delays} s after their time"
        for platform, made in calls.items():
            by_day = Counter(call.date() for call in made)
            assert len(by_day) == 4 and max(by_day.values()) == _CALLS_A_DAY, f"{platform}: {by_day}"
            firsts = [later for earlier, later in pairwise(made) if later.date() != earlier.date()]
            assert all(call.hour == 0 for call in firsts), f"{platform} went on at {firsts}, not after midnight"
    return f"from {day}, {3 * len(timetables)} spiders on time and 2 daily quotas renewed at 3 midnights"
