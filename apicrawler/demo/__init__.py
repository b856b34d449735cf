"""Simulated platforms. The demo, the tests and the benchmarks crawl them; nothing else imports them."""
