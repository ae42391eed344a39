"""The pane that shows proposals and changes."""
