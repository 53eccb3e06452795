"""The types, conventions and formats that every other package shares."""
