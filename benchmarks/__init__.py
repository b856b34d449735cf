"""APICrawler beside its peers, as whole processes, against one server on loopback."""
