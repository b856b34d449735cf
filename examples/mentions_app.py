"""Counts the names in its data file, one a line, and follows links only from pages that mention one."""

import json
import re


class App:
    version = "80App_1.2"

    def initialize(self, properties, data):
        self.least = int(properties.get("least", "1"))
        names = filter(None, map(str.strip, data.decode("utf-8-sig").splitlines()))
        self.patterns = {name: re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.IGNORECASE) for name in names}

    def parse_links(self, document):
        return None if self.mentions(document) else []

    def process_document(self, document):
        mentions = self.mentions(document)
        return json.dumps(mentions).encode() if mentions else None

    def mentions(self, document):
        text = document.content.decode(errors="replace")
        counts = {name: len(pattern.findall(text)) for name, pattern in self.patterns.items()}
        return {name: count for name, count in counts.items() if count >= self.least}
