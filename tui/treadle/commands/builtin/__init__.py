"""One file for each command that needs no screen. Each file defines `COMMAND`."""
