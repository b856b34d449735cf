"""Runs the slices on Celery workers. The database still holds the queue; a message only says that there is work."""
