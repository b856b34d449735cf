import io
import json
import os
import shutil
import socket
import sysconfig
import textwrap
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec
import pytest

from apicrawler.analysis.apps import AppRef, check_app, code_notes, open_app
from apicrawler.analysis.apps.approval import approve
from apicrawler.analysis.apps.confinement import start_confined
from apicrawler.analysis.base import Document
from apicrawler.config import Settings
from apicrawler.errors import Error, Invalid
from apicrawler.home import Home
from apicrawler.uploads import Uploads
from tests.support.sites import Site, html, redirect

pytestmark = pytest.mark.skipif(not (shutil.which("bwrap") or os.environ.get("CI")), reason="needs bubblewrap")

EXAMPLE = Path(__file__).parents[2] / "examples" / "mentions_app.py"
#: Does what each document says, so that one approval serves many cases.
OBEDIENT = """
import ctypes, os, socket, sys, time
class App:
    version = "80App_1.2"
    calls = 0
    def initialize(self, properties, data):
        self.data = data
        exec(properties.get("initialize", ""))
    def parse_links(self, document):
        return self.obey(document.headers.get("parse", ""))
    def process_document(self, document):
        self.calls += 1
        return self.obey(document.headers.get("process", ""), document=document)
    def obey(self, code, **names):
        names = globals() | names | {"self": self, "out": None}
        exec(code, names)
        return names["out"]
"""


def told(process="", parse="", content=b""):
    return Document(content, "http://example.test/", {"process": process, "parse": parse}, "HTTP/1.1 200 OK", 0)


def upload(home, content, name="app", **query):
    content = content if isinstance(content, bytes) else textwrap.dedent(content).encode()
    return Uploads(Home(home)).put("code", name, io.BytesIO(content), **code_notes(Settings(), query))


def errors_of(home, content, unconfined=False, **limits):
    return approve(Home(home), Settings(apps=limits), upload(home, content, memory_mb="128"), unconfined=unconfined)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def opened(home):
    with ExitStack() as stack:

        def start(ref=None, properties=None, **limits):
            if ref is None:
                assert errors_of(home, OBEDIENT) == []
                ref = check_app(Home(home), "app", None)
            return stack.enter_context(closing(open_app(Home(home), Settings(apps=limits), ref, properties or {})))

        yield start


def test_a_process_is_reused_and_outlives_the_thread_that_needed_it(opened):
    app = opened()
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(app.analyse, told("print('é'); out = b'a'", "out = ['/next']")).result()
    assert (first.status, first.result, first.links, first.printed) == ("GOOD", b"a", ["/next"], "é\n")
    second = app.analyse(told("out = b'%d %d' % (self.calls, len(document.content))", content=bytes(5_000_000)))
    assert (second.result, second.links, second.printed, second.incidents) == (b"2 5000000", None, "", {})


def test_threads_get_their_own_results(opened):
    app, contents = opened(), [b"%d" % number for number in range(300)]
    with ThreadPoolExecutor(6) as threads:
        results = threads.map(lambda content: app.analyse(told("out = document.content", content=content)), contents)
    assert [analysed.result for analysed in results] == contents


def test_a_long_result_is_cut(opened):
    app = opened()
    for size, status in [(0, "GOOD"), (1024, "GOOD"), (1025, "TRUNCATED")]:
        analysed = app.analyse(told(f"out = bytes({size})"))
        assert (analysed.status, analysed.result) == (status, bytes(min(size, 1024)))


@pytest.mark.parametrize("stage", ["parse", "process"])
def test_misbehaviour_costs_one_document_and_is_counted(opened, stage):
    app, general = opened(document_seconds=1), f"{stage}_general_exceptions"
    for code, counter, message in [
        ("1 / 0", general, "ZeroDivisionError"),
        ("out = 'text'", general, "to return"),
        ("sys.exit(3)", general, "SystemExit"),
        ("os._exit(0)", general, "exited or crashed"),
        ("import ctypes; ctypes.string_at(0)", general, "exited or crashed"),
        ("bytearray(300_000_000)", general, "memory limit"),
        ("for _ in range(5000): print('x' * 1000)", general, "printed more than"),
        ("os.write(4, b'not a reply, but long enough')", general, "wrote into"),
        ("os.fork() or os._exit(0)", f"{stage}_security_exceptions", "PermissionError"),
        ("while True: pass", "document_timeouts", "out of time"),
    ]:
        analysed = app.analyse(told(**{stage: code}))
        assert analysed.incidents == {counter: 1}, code
        assert analysed.status == ("TIMEOUT" if counter == "document_timeouts" else "ERROR")
        assert message in analysed.printed and len(analysed.printed) < 20_000
        after = app.analyse(told("out = b'fine'"))
        assert (after.status, after.result, after.incidents) == ("GOOD", b"fine", {})


def test_an_app_has_no_network_no_home_no_writes_and_no_environment(opened, home, monkeypatch):
    monkeypatch.setenv("A_SECRET", "hunter2")
    app = opened()
    with socket.create_server(("127.0.0.1", 0)) as server:
        for code in [
            f"socket.create_connection({server.getsockname()})",
            f"open({str(Home(home).config_file)!r})",
            *(f"open('{folder}/note', 'w')" for folder in (home, ".", "", "/tmp", "/dev/shm")),
            # Not every build of Python has os.memfd_create.
            "if ctypes.CDLL(None, use_errno=True).memfd_create(b'note', 0) < 0: raise OSError(ctypes.get_errno(), '')",
        ]:
            assert app.analyse(told(code)).incidents == {"process_security_exceptions": 1}, code
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    printed = app.analyse(told("print(os.environ)")).printed
    assert "environ(" in printed and "hunter2" not in printed


def test_a_home_that_holds_the_libraries_or_lies_among_them_stays_hidden(tmp_path, monkeypatch):
    for home, library in [(tmp_path / "a", tmp_path / "a/.venv/lib"), (tmp_path / "b/home", tmp_path / "b")]:
        for folder in (home, library):
            folder.mkdir(parents=True, exist_ok=True)
        (home / "secret").touch()
        (library / "module.py").touch()
        monkeypatch.setattr("site.getsitepackages", lambda library=library: [library, sysconfig.get_path("purelib")])
        code = f"from os.path import exists; print(exists('{home}/secret'), exists('{library}/module.py'))"
        assert start_confined(Home(home), ["-c", code], {}).communicate()[0] == b"False True\n"


@pytest.mark.parametrize(("code", "counter"), [("1 / 0", "load_errors"), ("time.sleep(100)", "initialize_timeouts")])
def test_an_app_that_cannot_start_is_not_tried_for_each_document(opened, code, counter):
    app = opened(properties={"initialize": code}, initialize_seconds=0.7)
    outcomes = [app.analyse(told()) for _ in range(50)]
    assert [each.incidents for each in outcomes if each.incidents] == [{counter: 1}] * 3
    assert {each.status for each in outcomes} <= {"ERROR", "TIMEOUT"}


def test_approval_is_for_one_content_and_a_crawl_keeps_it(home, opened):
    upload(home, OBEDIENT)
    with pytest.raises(ValueError, match="awaiting approval"):
        check_app(Home(home), "app", None)
    assert errors_of(home, OBEDIENT) == []
    Uploads(Home(home)).put("data", "names", io.BytesIO(b"old"))
    ref = msgspec.json.decode(msgspec.json.encode(check_app(Home(home), "app", "names")), type=AppRef)
    upload(home, "raise SystemExit")
    Uploads(Home(home)).delete("data", "names")
    with pytest.raises(ValueError, match="awaiting approval"):
        check_app(Home(home), "app", None)
    assert opened(ref).analyse(told("out = self.data")).result == b"old"


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("def (", "SyntaxError"),
        ("", "class named App"),
        (OBEDIENT.replace("1.2", "1.1"), "80App_1.2"),
        ("while True: pass", "out of time"),
        (zipped({"main.py": ""}), "expected app.py"),
        (zipped({"app.py": OBEDIENT, "../escape.py": ""}), "unsafe name"),
        (zipped({"app.py": OBEDIENT, "a": "", "a/b": ""}), "damaged"),
        (zipped({"app.py": OBEDIENT}, zipfile.ZIP_BZIP2), "deflate"),
        (zipped({"app.py": OBEDIENT})[:50], "damaged"),
        (zipped(dict.fromkeys(map(str, range(5001)), "")), "more than"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_unfit_code_is_denied_with_the_cause(home, content, error):
    assert error in errors_of(home, content, initialize_seconds=1)[0]
    with pytest.raises(ValueError, match="was denied"):
        check_app(Home(home), "app", None)


def test_a_zipped_folder_brings_its_modules_and_files(home, opened):
    members = {"mine/app.py": "from rest import App", "mine/rest.py": OBEDIENT, "mine/words": "one"}
    assert errors_of(home, zipped(members)) == []
    app = opened(check_app(Home(home), "app", None))
    assert app.analyse(told("out = open('words', 'rb').read()")).result == b"one"
    assert app.analyse(told("open('wrods')")).incidents == {"process_general_exceptions": 1}


@pytest.mark.parametrize("memory_mb", ["", "0", "2049", "1e3", "-5"])
def test_memory_stays_below_the_ceiling(memory_mb):
    with pytest.raises(Invalid, match="2048"):
        code_notes(Settings(), {"memory_mb": memory_mb})


def test_without_bubblewrap_code_runs_only_if_approved_as_unconfined(home, opened, monkeypatch, tmp_path):
    confined_only = opened()
    monkeypatch.setenv("PATH", str(tmp_path))
    assert confined_only.analyse(told()).incidents == {"load_errors": 1}
    with pytest.raises(ValueError, match="only to run confined"):
        check_app(Home(home), "app", None)
    with pytest.raises(Error, match="--unconfined"):
        errors_of(home, OBEDIENT)
    assert errors_of(home, OBEDIENT, unconfined=True) == []
    analysed = opened(check_app(Home(home), "app", None)).analyse(told("out = os.getenv('PATH', 'unset').encode()"))
    assert analysed.result == b"unset" and "runs unconfined" in analysed.printed


PAGE = f"""<html lang=fr><head><meta charset=windows-1252><title> L'élection\n2027 </title>
<meta property="og:type" content="article">
<script type="application/ld+json">{{"@graph": [{{"datePublished": "2027-01-02"}}]}}</script></head>
<body><nav><a href="/menu">Accueil</a></nav><article><h1>Les <b>résultats</b></h1>
{"".join(f"<p>Le bureau {number} a fermé à vingt heures, après une longue journée.</p>" for number in range(40))}
</article></body></html>""".encode("cp1252")


def test_built_in_apps(home, opened):
    def result(name, **properties):
        app = opened(check_app(Home(home), name, None, properties), properties)
        analysed = app.analyse(Document(PAGE, "http://example.test/", {"content-type": "text/html"}, "", 0))
        assert analysed.status == "GOOD", analysed.printed
        return json.loads(analysed.result)

    expected = {"title": "L'élection 2027", "language": "fr", "date": "2027-01-02", "open_graph": {"type": "article"}}
    assert result("metadata").items() >= expected.items()
    assert result("css", head="h1", links="a::attr(href)") == {"head": ["Les résultats"], "links": ["/menu"]}
    text = result("text")["text"]
    assert "Le bureau 39 a fermé" in text and "Accueil" not in text
    with pytest.raises(ValueError, match='"head" is not a CSS selector'):
        check_app(Home(home), "css", None, {"head": "h1[["})


def test_built_in_apps_are_listed(serve):
    assert [app["name"] for app in serve().get("/apps")] == ["metadata", "text", "css"]


def test_the_commands_try_list_and_approve_the_example(home, commands, tmp_path):
    (tmp_path / "names").write_text("link\nabsent\n")
    with Site() as site:
        site.pages = {"/": redirect("/page"), "/page": html("/a", "/b")}
        tried = commands.run("code", "test", EXAMPLE, site.base_url, "--data", tmp_path / "names", "-p", "least=2")
    assert tried.returncode == 0 and '{"link": 2}' in tried.stdout, tried.stderr
    sha1 = upload(home, EXAMPLE.read_bytes(), "mentions").sha1
    assert "review it again" in commands.run("code", "approve", "mentions", "--sha1", "0" * 40).stderr
    assert commands.run("code", "approve", "mentions", "--sha1", sha1).returncode == 0
    assert "mentions  approved" in commands.run("code", "list").stdout
