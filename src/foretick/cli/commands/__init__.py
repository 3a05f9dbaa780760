"""One module per group of commands. Heavy imports wait inside each command."""
