"""Analysis in crawls, and the result files that come of it."""
