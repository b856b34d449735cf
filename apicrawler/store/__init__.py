"""The daemon's state in SQL. Queries are functions of a connection, so that a caller can join them in one commit."""
