"""Applying changes, recording what commands change, and undoing both."""
