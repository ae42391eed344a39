"""Proposed changes as values: finding where an edit goes, dividing it into hunks, and gathering edits into a set."""
