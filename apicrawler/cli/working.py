"""`apicrawler worker`."""

from apicrawler.cli.process import stop_signal
from apicrawler.config_loading import load_settings
from apicrawler.errors import Error, suggestion
from apicrawler.home import Home
from apicrawler.interpreter import tune_interpreter
from apicrawler.platforms.registry import Registry
from apicrawler.store.opening import require_cluster_extra


def work(home: Home, asked: list[str], threads: int) -> None:
    stopping, settings = stop_signal(), load_settings(home)
    if not settings.cluster.is_set:
        raise Error(f"a worker needs [cluster] in {home.config_file}. On one machine, `apicrawler serve` does it all.")
    home.require_writable()
    known = list(Registry(settings))
    platforms = list(dict.fromkeys(" ".join(asked).replace(",", " ").lower().split())) or known
    for name in platforms:
        if name not in known:
            raise Error(f'--platforms: there is no platform "{name:.60}"; {suggestion(name, known)}')
    require_cluster_extra()
    from apicrawler.crawls.cluster.worker import running_worker

    with running_worker(home, settings, platforms, threads, stopping) as name:
        tune_interpreter()
        print(f"{name} is ready for {', '.join(platforms)}, with {threads} threads.\nHome: {home.root}", flush=True)
        stopping.wait()
