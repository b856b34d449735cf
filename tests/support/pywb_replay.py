"""Run by pywb's Python in its folder. For each path, saves the status, the time of the capture, and the body."""

import json
import sys
from email.utils import parsedate_to_datetime
from pathlib import Path

if __name__ == "__main__":
    from gevent import monkey

    monkey.patch_all()  # pywb asks an inner server of its own, on loopback and in this thread

    from pywb.apps.frontendapp import FrontEndApp
    from werkzeug.test import Client

    client, replies = Client(FrontEndApp()), []
    for path in sys.argv[1:]:
        reply = client.get(path, environ_overrides={"REQUEST_URI": path})
        moment = reply.headers.get("Memento-Datetime")
        moment = moment and f"{parsedate_to_datetime(moment):%Y%m%d%H%M%S}"
        replies.append([reply.status_code, moment, reply.get_data().decode("latin-1")])
    Path("replies.json").write_text(json.dumps(replies))
