"""Jobs that chain several commands."""
