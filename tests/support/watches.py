"""Knowing when a folder is being watched, so that a test saves a file only once that would be noticed."""

import asyncio
from contextlib import contextmanager
from unittest.mock import patch

import watchfiles.main


@contextmanager
def watch_begun():
    """Gives an event that is set when the real watcher has been opened."""
    begun = asyncio.Event()
    open_watcher = watchfiles.main.RustNotify

    def open_and_tell(*arguments):
        watcher = open_watcher(*arguments)
        begun.set()
        return watcher

    with patch.object(watchfiles.main, "RustNotify", open_and_tell):
        yield begun
