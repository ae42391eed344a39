"""The box where the user types."""
