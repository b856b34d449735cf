import pytest


@pytest.fixture
def later():
    """A crawl that fetches nothing while a test runs."""
    return {"platform": "twitter", "strategy": "search", "parameters": ["helium"], "start_date": "2200-01-01"}
