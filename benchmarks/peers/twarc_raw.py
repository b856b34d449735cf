"""twarc's recent search, written as it came. Usage: twarc_raw.py SERVER OUTPUT"""

import json
import sys
from urllib.parse import urlsplit

from twarc import Twarc2

server, output = sys.argv[1:]


class LocalTwarc(Twarc2):
    """twarc has no setting for its host."""

    def get(self, url, **options):
        return super().get(server + urlsplit(url).path, **options)


with open(output, "w") as file:
    for page in LocalTwarc(bearer_token="benchmark-bearer-token").search_recent("kpop", max_results=100):
        file.write(json.dumps(page) + "\n")
