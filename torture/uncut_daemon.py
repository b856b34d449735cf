"""The daemon with a fault put in: it finishes a file without cutting it back to its committed length."""

from torture.phases import replace, run_watched

if __name__ == "__main__":
    replace("apicrawler.outputs.files:_cut", lambda cut: lambda path, length: None)
    run_watched()
