"""Collects a hashtag, then follows its three most active authors daily: python follow_top_authors.py TAG"""

import sys
from collections import Counter

from apicrawler import Client

client, tag = Client.find(), sys.argv[1]
sample = client.wait(client.create("mastodon", "hashtag", [tag], campaign_id=tag, max_items=200)["id"])
authors = Counter(item["author"] for item in client.items(sample["id"]) if item["author"])
top = [author for author, _ in authors.most_common(3)]
print(client.create("mastodon", "timeline", top, campaign_id=tag, period="1d")["id"])
