"""A real daemon among simulators that know the right answer."""

import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from apicrawler.dates import DAY
from apicrawler.demo import bluesky, facebook, flickr, google_plus, mastodon, twitter, youtube
from apicrawler.demo.simulator import Simulator, Window
from apicrawler.demo.world import World
from tests.support import heritrix
from tests.support.daemons import TOKEN, Api, eventually, write_config
from tests.support.sites import LOOPBACK, Site
from torture import graph_store, oracle
from torture.answers import Author, Expected

ROOT = Path(__file__).parents[1]
_PLENTY = 10**7


def _platforms() -> dict[str, Simulator]:
    """Each has a world of its own, and limits that a trial does not reach unless it lowers them."""
    made = {
        "twitter": twitter.SimulatedTwitter(World()),
        "mastodon": mastodon.SimulatedMastodon(World()),
        "bluesky": bluesky.SimulatedBluesky(World()),
        "youtube": youtube.SimulatedYouTube(World()),
        "flickr": flickr.SimulatedFlickr(World()),
        "facebook": facebook.SimulatedFacebook(World()),
        "google_plus": google_plus.SimulatedGooglePlus(World()),
    }
    made["twitter"].windows = defaultdict(lambda: Window(_PLENTY, DAY))
    made["youtube"].searches_per_day = made["youtube"].units_per_day = _PLENTY
    limits = {"mastodon": "window", "bluesky": "reads", "flickr": "hour", "facebook": "window", "google_plus": "quota"}
    for name, limit in limits.items():
        setattr(made[name], limit, Window(_PLENTY, DAY))
    return made


class Rig:
    """Use it in a `with` block.

    `size` is the number of posts that a campaign has on each platform; its website has a fifth as many pages.
    `settings` holds the sections of the configuration, which is written at each start.
    With `embedded`, triples go to the daemon's own store and not to `consumers["triple_store"]`.
    """

    def __init__(self, folder: Path, seed: int, size: int = 200, *, embedded: bool = False) -> None:
        self.folder, self.home, self.size, self.embedded = folder, folder / "home", size, embedded
        self.chance = random.Random(seed)
        self.simulators, self.site = _platforms(), Site()
        self.consumers = {"triple_store": graph_store.GraphStore(), "heritrix": heritrix.HeritrixStandIn()}
        login = {"job": heritrix.JOB, "user": heritrix.USER, "password": heritrix.PASSWORD}
        self.settings = {
            "platforms": {name: each.settings() | {"requests_per_second": 0} for name, each in self.simulators.items()},
            "web": dict(LOOPBACK),
            "output": {"rotate_mb": 0.01},
            "fetch": {"attempts": 10},
            "triple_store": {} if embedded else self.consumers["triple_store"].settings(),
            "heritrix": {"url": self.consumers["heritrix"].url, **login},
        }
        #: What each crawl must find, by its id.
        self.expected: dict[str, Expected] = {}
        self.process: subprocess.Popen | None = None
        self.api: Api | None = None
        #: What the daemons have printed.
        self.printed = folder / "stderr"
        self._authors: dict[str, Author] = {}
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self.folder.mkdir(parents=True, exist_ok=True)
        for server in (*self.simulators.values(), self.site, *self.consumers.values()):
            self._stack.enter_context(server)
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            self.kill()

    @property
    def environment(self) -> dict[str, str]:
        """A developer's own credentials must not reach a trial."""
        kept = {name: value for name, value in os.environ.items() if not name.startswith("APICRAWLER_")}
        kept.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of hundreds of starts would compile the daemon anew
        return kept | {"APICRAWLER_TOKEN": TOKEN}

    @property
    def credentials(self) -> list[str]:
        each = self.simulators
        return [
            *(TOKEN, heritrix.PASSWORD, graph_store.TOKEN, each["twitter"].token, each["mastodon"].token),
            *(each["youtube"].key, flickr.KEY, each["google_plus"].key, each["bluesky"].password),
            *(each["facebook"].token.partition("|")[2], each["facebook"].secret, each["facebook"].proof),
        ]

    def slow_down(self, seconds: float) -> None:
        """Each reply of the platforms and the site comes so much later."""
        for server in (*self.simulators.values(), self.site):
            server.intercept = lambda call, answer=server.intercept: time.sleep(seconds) or answer(call)

    def launch(self, env: dict | None = None, prefix: Sequence = (), module: str = "apicrawler") -> None:
        """Starts a daemon without waiting for it. `prefix` is a command that execs it; `module` is what Python runs."""
        assert self.process is None or self.process.poll() is not None, "a daemon is still running"
        write_config(self.home, **self.settings)
        command = [*map(str, prefix), sys.executable, "-m", module, "serve", "--port", "0", "--home", self.home]
        with self.printed.open("ab") as errors:
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=errors, text=True, cwd=ROOT, env=self.environment | (env or {})
            )

    def start(self, env: dict | None = None, prefix: Sequence = (), module: str = "apicrawler") -> Api:
        self.launch(env, prefix, module)
        return self.connect()

    def connect(self) -> Api:
        """Waits until the launched daemon is ready."""
        ready = re.search(r"http://\S+", self.process.stdout.readline())
        assert ready, f"the daemon did not start: {self.printed.read_text()[-2000:]}"
        self.api = Api(ready[0])
        return self.api

    def kill(self) -> int:
        """SIGKILL, for the daemon alone. Gives how many children it had, all of which must end by themselves."""
        if self.process is None:
            return 0
        with ExitStack() as stack:
            stack.callback(self.process.stdout.close)
            if self.process.poll() is not None:
                return 0
            self.process.send_signal(signal.SIGSTOP)  # so that it starts no child between the count and the kill
            children = descendants(self.process.pid)
            self.process.kill()
            self.process.wait()
            if self.api:
                self.api.session.close()
        try:
            eventually(lambda: not any(map(_is_alive, children)), 60)
        except AssertionError:
            raise AssertionError(f"children outlived the daemon: {list(filter(_is_alive, children))}") from None
        return len(children)

    def write_campaign(self, **fields: object) -> list[Expected]:
        """Gives the simulators new posts and pages. `fields` go into each crawl; the website's takes no `period`."""
        number = len(self._authors) + 1
        campaign = f"campaign{number}"
        author = self._authors[campaign] = Author(campaign, f"topic{number:04}", self.site, self.chance, fields)
        written = [author.posts(name, each.world, self.size) for name, each in self.simulators.items()]
        written.append(author.website(max(self.size // 5, 1)))
        self.expected |= {expected.id: expected for expected in written}
        return written

    def create_campaign(self, **fields: object) -> list[str]:
        """A crawl on every platform, and one of a website. Gives their ids. It may be called again."""
        specs = [expected.spec for expected in self.write_campaign(**fields)]
        reply = self.api.call("POST", "/crawls", specs)
        assert reply.status_code == 201, reply.text
        return [spec["id"] for spec in specs]

    def post_more(self, crawl_id: str, count: int) -> None:
        """New posts, which a repeating crawl must find too."""
        spec = (expected := self.expected[crawl_id]).spec
        self._authors[spec["campaign_id"]].post_more(expected, self.simulators[spec["platform"]].world, count)

    def check(self, seconds: float = 180) -> oracle.Totals:
        """Waits for the crawls and the deliveries to end, and compares everything with the right answer."""
        return oracle.check(self, seconds)


def descendants(pid: int) -> list[int]:
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(FileNotFoundError, ProcessLookupError):
            children += map(int, listing.read_text().split())
    return children + [descendant for child in children for descendant in descendants(child)]


def _is_alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except FileNotFoundError, ProcessLookupError:
        return False
