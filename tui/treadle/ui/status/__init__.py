"""The lines that say what is going on and which keys work."""
