"""Apps: users' own code and the built-in ones, run in confined worker processes."""

from apicrawler.analysis.apps.approval import code_notes
from apicrawler.analysis.apps.refs import AppRef, check_app, open_app

__all__ = ["AppRef", "check_app", "code_notes", "open_app"]
