import pyoxigraph
import rdflib
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.outputs.terms import PREFIXES, encoded, iri, literal
from apicrawler.urls import whole_characters

texts = st.text(st.sampled_from([*'"\\\n\r\t\0<>u \x85\u2028#%', "\ud800", "\udfff"]) | st.characters(), max_size=20)
names = st.builds(
    str.__add__, st.sampled_from(["", "https://example.org/", "urn:x:", "at://did:plc:a/", "tag:"]), texts
)


@given(names, texts)
def test_any_text_is_one_valid_term_for_both_parsers(name, text):
    line = encoded(f"{iri(name)} <urn:p> {literal(text)} <urn:g> .\n").decode()
    assert len(line.splitlines()) == 1
    (quad,) = pyoxigraph.parse(line.encode(), pyoxigraph.RdfFormat.N_QUADS)
    dataset = rdflib.Dataset()
    dataset.parse(data=line, format="nquads")
    ((subject, _, value, _),) = dataset.quads()
    assert quad.object.value == str(value) == whole_characters(text)
    assert f"<{quad.subject.value}>" == f"<{subject}>" == iri(name)


def test_the_namespaces_are_the_standard_ones():
    standard = {
        "dcterms": rdflib.DCTERMS,
        "foaf": rdflib.FOAF,
        "prov": rdflib.PROV,
        "rdf": rdflib.RDF,
        "xsd": rdflib.XSD,
    }
    assert {prefix: PREFIXES[prefix] for prefix in standard} == {
        prefix: str(space) for prefix, space in standard.items()
    }
