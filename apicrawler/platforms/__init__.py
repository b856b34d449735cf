"""The platforms. A strategy says what to fetch and reads what came back; it has no socket, clock or credential."""
