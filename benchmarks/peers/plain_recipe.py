"""What one would write first: requests, warcio's capture, an rdflib graph a page. Usage: plain_recipe.py SERVER"""

import gzip
import sys

from warcio.capture_http import capture_http  # must come before requests

# isort: split
import requests
from rdflib import DCTERMS, FOAF, RDF, XSD, Graph, Literal, Namespace, URIRef

SIOC, SCHEMA = Namespace("http://rdfs.org/sioc/ns#"), Namespace("http://schema.org/")


def add_post(graph, post, users, outlinks):
    subject, author = (
        URIRef(f"https://x.com/i/status/{post['id']}"),
        URIRef(f"https://x.com/i/user/{post['author_id']}"),
    )
    entities, user = post.get("entities", {}), users.get(post["author_id"], {})
    links = [link.get("unwound_url") or link["expanded_url"] for link in entities.get("urls", ())]
    outlinks.writelines(f"{link}\t{subject}\n" for link in links)
    said = [
        (RDF.type, SIOC.Post),
        (SIOC.id, Literal(post["id"])),
        (SIOC.content, Literal(post["text"])),
        (SIOC.has_creator, author),
        (DCTERMS.created, Literal(post["created_at"], datatype=XSD.dateTime)),
        (SCHEMA.inLanguage, Literal(post["lang"])),
        *((SIOC.links_to, URIRef(link)) for link in links),
        *((SIOC.topic, URIRef(f"urn:tag:{tag['tag']}")) for tag in entities.get("hashtags", ())),
        *((SIOC.mentions, URIRef(f"https://x.com/{mention['username']}")) for mention in entities.get("mentions", ())),
    ]
    for kind in ("like_count", "retweet_count", "reply_count"):
        counter = URIRef(f"{subject}#{kind}")
        said.append((SCHEMA.interactionStatistic, counter))
        graph.add((counter, SCHEMA.interactionType, SCHEMA[kind]))
        graph.add((counter, SCHEMA.userInteractionCount, Literal(post["public_metrics"][kind])))
    for predicate, value in said:
        graph.add((subject, predicate, value))
    graph.add((author, RDF.type, SIOC.UserAccount))
    graph.add((author, SIOC.name, Literal(user.get("username", ""))))
    graph.add((author, FOAF.name, Literal(user.get("name", ""))))


params = {"query": "kpop", "max_results": 100}
with (
    capture_http("pages.warc.gz"),
    requests.Session() as session,
    gzip.open("triples.nt.gz", "wb", compresslevel=1) as triples,
    open("outlinks.tsv", "w") as outlinks,
):
    while params.get("next_token", True):
        page = session.get(f"{sys.argv[1]}/2/tweets/search/recent", params=params).json()
        graph, users = Graph(), {user["id"]: user for user in page["includes"]["users"]}
        for post in page["data"]:
            add_post(graph, post, users, outlinks)
        triples.write(graph.serialize(format="nt", encoding="utf-8"))
        params["next_token"] = page["meta"].get("next_token")
