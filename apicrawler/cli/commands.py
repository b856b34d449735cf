"""The subcommands, in the order of --help. Each group has a module, which imports nothing heavy."""

from typing import Annotated

import typer
from typer import Option

from apicrawler.cli import (
    applying,
    code_commands,
    crawl_commands,
    export_commands,
    home_commands,
    manage_commands,
    rebuild_commands,
    result_commands,
    store_commands,
    takedown_commands,
    token_commands,
    verify_commands,
)
from apicrawler.version import __version__

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"APICrawler {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Archive social platforms as WARC files, outlinks and RDF triples."""


app.command()(home_commands.init)
app.command()(home_commands.check)
app.command()(home_commands.serve)
app.command()(home_commands.worker)
app.command()(home_commands.migrate)
app.command()(home_commands.demo)
app.command()(crawl_commands.crawl)
app.command()(crawl_commands.resume)
app.command()(applying.apply)
app.command("list")(manage_commands.list_crawls)
app.command()(manage_commands.show)
app.command()(manage_commands.watch)
app.command()(manage_commands.stop)
app.command()(manage_commands.delete)
app.command()(result_commands.download)
app.command()(result_commands.results)
app.command()(result_commands.analyze)
app.command()(export_commands.export)
app.command()(takedown_commands.forget)
app.command()(rebuild_commands.rebuild)
app.command("import")(rebuild_commands.import_files)
app.command()(rebuild_commands.recover)
app.command()(store_commands.sparql)
app.command()(store_commands.deliver)
app.command()(verify_commands.verify)
app.add_typer(token_commands.app, name="token")
app.add_typer(code_commands.code, name="code")
