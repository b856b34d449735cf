"""Starts a search on X only if it cannot cost more than a sum: python within_budget.py DOLLARS TERM..."""

import sys

from apicrawler import Client

dollars, *terms = sys.argv[1:]
client = Client.find()
cost = client.dry_run("twitter", "search", terms, max_items=500)["max_cost"]
if cost["amount"] is None or cost["amount"] > float(dollars):
    sys.exit(f"Not started: it may cost {cost['amount']} {cost['unit']}.")
print(client.create("twitter", "search", terms, max_items=500)["id"])
