"""Follows an event hourly on every platform that has a credential: python follow_event.py CAMPAIGN TERM..."""

import sys

from apicrawler import Client

campaign, *terms = sys.argv[1:]
event = {"package": "event", "blanks": {"terms": terms, "hashtags": terms}}
for crawl in Client.find().create_all(event | {"id": campaign, "campaign_id": campaign, "period": "1h"}):
    print(crawl["id"])
