"""Whether a result is an edge or luck."""
