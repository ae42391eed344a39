"""A keyboard-driven, full-screen coding agent for the model on your own machine."""

import logging

__version__ = "0.3.0"

# Records go to the debug log or nowhere; without a handler, Python would print them over the screen.
logging.getLogger(__name__).addHandler(logging.NullHandler())
