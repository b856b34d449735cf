"""Stops a campaign, downloads its files and counts its gaps: python close_campaign.py CAMPAIGN FOLDER"""

import sys
from pathlib import Path

from apicrawler import Client

client, (campaign, folder) = Client.find(), sys.argv[1:]
client.stop_campaign(campaign)
for crawl in client.list(campaign_id=campaign):
    files = client.download(crawl["id"], Path(folder, Path(crawl["folder"]).name))
    print(f"{crawl['id']}: {len(files)} files, {len(client.gaps(crawl['id']))} gaps")
