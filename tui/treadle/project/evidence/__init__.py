"""What a failing test says about the code, for any model."""
