"""The command line: parse flags, call the API, show progress and errors."""
