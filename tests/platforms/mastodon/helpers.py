from apicrawler.demo.mastodon import status_uri


def get_iris(page):
    return {post.iri for post in page.items}


def get_uris(posts):
    return set(map(status_uri, posts))


def get_reasons(page):
    return [gap.reason for gap in page.gaps]
