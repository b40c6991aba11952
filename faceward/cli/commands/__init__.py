"""One module a command. Each imports its workflow only when run, so that --help is quick."""
