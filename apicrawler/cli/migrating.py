"""`apicrawler migrate`."""

from apicrawler.cli.options import require_crawls
from apicrawler.config_loading import load_settings
from apicrawler.errors import Error
from apicrawler.home import Home
from apicrawler.store.opening import open_database, require_cluster_extra


def migrate(home: Home) -> None:
    require_crawls(home)
    home.require_writable()
    settings = load_settings(home)
    if not settings.cluster.is_set:
        raise Error(f"there is no database to move to; set [cluster] in {home.config_file} or the environment")
    require_cluster_extra()
    from apicrawler.store.moving import move

    moved = move(home, settings.cluster)
    open_database(home, settings).close()  # it refuses a database that is not this home's
    if moved is None:
        print(f"{home.root} has its state in the cluster's database already.")
        return
    for table, rows in moved.items():
        if rows:
            print(f"{rows:>13,} {table}")
    print(f"Moved {home.root} to the cluster's database. Start `apicrawler serve` and the workers.")
