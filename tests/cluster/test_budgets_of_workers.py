"""The daemon's budgets bind its workers."""

from tests.support.clusters import Cluster
from tests.support.daemons import write_config


def test_a_worker_with_a_higher_budget_obeys_the_daemons_until_it_is_raised(commands, cluster, world, mastodon, home):
    world.fill(200)
    processes = Cluster(commands, cluster, platforms={"mastodon": mastodon.settings() | {"daily_budget": 2}})
    api = processes.serve()
    processes.add_workers(1, env={"APICRAWLER_PLATFORMS__MASTODON__DAILY_BUDGET": "1000"})
    crawl_id = api.create("mastodon", "hashtag", "helium")
    crawl = api.wait(crawl_id, lambda crawl: crawl["status"] == "stopped" or "budget" in str(crawl["spiders"]))
    assert "daily budget of 2" in str(crawl["spiders"][0]["waiting_reason"])
    assert len(mastodon.calls) == 2
    write_config(home, cluster=processes.section, platforms={"mastodon": mastodon})
    assert api.wait(crawl_id)["statistics"]["total_items"] == 200
