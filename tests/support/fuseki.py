"""Apache Jena Fuseki on loopback, with a TDB2 dataset and Digest login. `.ci/install-fuseki` installs it."""

import os
import shutil
from pathlib import Path

from requests.auth import HTTPDigestAuth

from tests.support.reference import need
from tests.support.triple_stores import Store

INSTALL_DIRECTORY = Path(os.environ.get("TEST_SERVERS_DIR") or Path.home() / ".cache/apicrawler/servers") / "fuseki"
USER, PASSWORD = "archiver", "the-password-of-fuseki"

_CONFIGURATION = """
PREFIX fuseki: <http://jena.apache.org/fuseki#>
PREFIX tdb2: <http://jena.apache.org/2016/tdb#>
[] a fuseki:Service ; fuseki:name "ds" ;
   fuseki:endpoint [ fuseki:operation fuseki:query ; fuseki:name "sparql" ] ,
                   [ fuseki:operation fuseki:gsp-rw ; fuseki:name "data" ] ;
   fuseki:dataset [ a tdb2:DatasetTDB2 ; tdb2:location "database" ; tdb2:unionDefaultGraph true ] .
"""


class Fuseki(Store):
    """Use it as `with Fuseki(directory) as fuseki`, and pass `fuseki.settings()` as the section [triple_store]."""

    def __init__(self, directory):
        super().__init__(directory)
        self.auth = HTTPDigestAuth(USER, PASSWORD)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def command(self):
        need(shutil.which("java") and (INSTALL_DIRECTORY / "installed").exists(), "needs Java and .ci/install-fuseki")
        (self.folder / "fuseki.ttl").write_text(_CONFIGURATION)
        (self.folder / "passwd").write_text(f"{USER}: {PASSWORD}\n")
        return [
            *("java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", INSTALL_DIRECTORY / "lib" / "*"),
            *("org.apache.jena.fuseki.main.cmds.FusekiMainCmd", "--localhost", f"--port={self.port}"),
            *("--config=fuseki.ttl", "--passwd=passwd", "--auth=digest"),
        ]

    def settings(self):
        urls = {"query_url": f"{self.url}/ds/sparql", "graph_store_url": f"{self.url}/ds/data"}
        return urls | {"user": USER, "password": PASSWORD}
