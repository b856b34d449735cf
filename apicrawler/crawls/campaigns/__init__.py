"""Campaigns: the crawls that share a `campaign_id`, and the file that describes them."""
