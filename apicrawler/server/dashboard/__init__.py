"""The dashboard: static files that talk to the REST API, and the way a browser signs in."""
