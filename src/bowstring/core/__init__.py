"""The protocols and plain data that every other package shares."""
