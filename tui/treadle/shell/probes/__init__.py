"""Programs that run inside a trial, in the project's own Python or Node, and write down what each test runs.

treadle never imports them. `shell/coverage.py` copies them into the trial and reads what they write.
"""
