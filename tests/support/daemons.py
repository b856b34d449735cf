"""Daemons for tests, in this process or as a real one, and a client for them."""

import json
import os
import re
import subprocess
import sys
import time
from urllib.parse import quote

import requests

from apicrawler.config import Platforms
from tests.support.forks import ForkedCommand

TOKEN = "the-api-token-of-the-tests"
#: Nothing listens here, so a platform that a test did not set up can reach no real service.
NOWHERE = "http://127.0.0.1:1"


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while True:
        began = time.monotonic()
        if result := condition():
            return result
        assert began < deadline, "waited in vain"
        # A costly question is asked less often, or it would take the processor from what it waits for.
        time.sleep(min(0.01 + 5 * (time.monotonic() - began), 0.15))


def configuration(*, platforms=None, **sections):
    """Settings with quick retries. A platform is given as its simulator or as its section."""
    given = {name: p if isinstance(p, dict) else p.settings() for name, p in (platforms or {}).items()}
    return {
        **sections,
        "platforms": {name: {"base_url": NOWHERE} for name in Platforms.model_fields} | given,
        "fetch": {"backoff_seconds": 0.02, "attempts": 4} | sections.get("fetch", {}),
    }


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(child)}" for key, child in value.items()) + "}"
    return json.dumps(value)


def write_config(home, **sections):
    (home / "config").mkdir(parents=True, exist_ok=True)
    lines = [f"{name} = {_toml(section)}\n" for name, section in configuration(**sections).items()]
    (home / "config" / "apicrawler.toml").write_text("".join(lines))


class Api:
    def __init__(self, url, token=TOKEN):
        self.url = url
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.headers["Authorization"] = f"Bearer {token}"

    def call(self, method, path, body=None, **options):
        return self.session.request(method, self.url + path, json=body, **{"timeout": 30} | options)

    def get(self, path):
        reply = self.call("GET", path)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def create(self, platform, strategy, *parameters, **fields):
        """Gives the new crawl's id."""
        reply = self.call(
            "POST", "/crawls", {"platform": platform, "strategy": strategy, "parameters": parameters, **fields}
        )
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]

    def show(self, crawl_id):
        return self.get(f"/crawl/{quote(str(crawl_id), safe='')}")

    def wait(self, crawl_id, condition=lambda crawl: crawl["status"] == "stopped", seconds=60):
        return eventually(lambda: crawl if condition(crawl := self.show(crawl_id)) else None, seconds)

    def wait_for_spiders(self, crawl_id, count):
        """Until so many have ended."""
        return self.wait(crawl_id, lambda crawl: crawl["spiders"][count - 1]["dates"]["actual_end_date"] != "None")

    def run(self, platform, strategy, *parameters, **fields):
        """Gives the crawl once it has stopped."""
        return self.wait(self.create(platform, strategy, *parameters, **fields))

    def stop(self, crawl_id):
        assert self.call("POST", f"/stop/{quote(str(crawl_id), safe='')}").status_code == 200
        return self.show(crawl_id)

    def resume(self, crawl_id, **changes):
        reply = self.call("POST", f"/resume/{quote(str(crawl_id), safe='')}", changes)
        assert reply.status_code == 200, reply.text
        return crawl_id


def gaps_of(crawl):
    return [(gap["reason"], gap["target"]) for spider in crawl["spiders"] for gap in spider["gaps"]]


def _fresh_command(arguments, env):
    command = [sys.executable, "-m", "apicrawler", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=env)


class Commands:
    """Runs the real command on one home, and ends whatever it started."""

    def __init__(self, home, *, forked=False):
        self.home = home
        self._launch = ForkedCommand if forked else _fresh_command
        self._processes = []

    def start(self, *arguments, env=None):
        process = self._launch([*map(str, arguments), "--home", str(self.home)], os.environ | (env or {}))
        self._processes.append(process)
        return process

    def run(self, *arguments, env=None):
        process = self.start(*arguments, env=env)
        out, err = process.communicate(timeout=120)
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def serve(self, *arguments, command="serve", env=None):
        """Gives the process and a client for it."""
        process = self.start(command, "--port", 0, *arguments, env=env)
        ready = re.search(r"http://\S+", process.stdout.readline())
        assert ready, process.stderr.read()
        return process, Api(ready[0])

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()
            process.stdout.close()
            process.stderr.close()
