"""A folder that keeps letter case and ignores it, as a Mac's disk does. Run as a program, it serves the mount."""

# ruff: noqa: PTH101, PTH102, PTH104, PTH106, PTH108, PTH115, PTH208, PTH211

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from treadle.workspace.versions import folded


@contextmanager
def caseless_folder(parent):
    """An empty folder of that kind in `parent`. The test is skipped if this machine cannot mount one."""
    folder, backing = parent / "caseless", parent / "backing"
    folder.mkdir()
    if (parent / "CASELESS").exists():
        yield folder
        return
    backing.mkdir()
    with subprocess.Popen([sys.executable, __file__, backing, folder], stderr=subprocess.PIPE, text=True) as server:
        while not os.path.ismount(folder):
            if server.poll() is not None:
                pytest.skip(f"needs FUSE: {server.stderr.read().strip()[-200:]}")
            time.sleep(0.02)
        try:
            yield folder
        finally:
            # The library unmounts when it is told to end.
            server.terminate()


class Caseless:
    """The operations of FUSE, each passed on to the entry of the backing folder that its path matches."""

    use_ns = True

    def __init__(self, backing):
        self.backing = backing

    def _real(self, path):
        real = self.backing
        for part in Path(path).parts[1:]:
            spellings = {folded(name): name for name in os.listdir(real)}
            real /= spellings.get(folded(part), part)
        return real

    def getattr(self, path, fh=None):
        info = os.lstat(self._real(path))
        fields = {f"st_{name}": getattr(info, f"st_{name}") for name in ("mode", "ino", "nlink", "uid", "gid", "size")}
        return fields | {"st_atime": info.st_atime_ns, "st_mtime": info.st_mtime_ns, "st_ctime": info.st_ctime_ns}

    def readdir(self, path, fh):
        return [(name, self.getattr(f"{path}/{name}"), 0) for name in os.listdir(self._real(path))]

    def rename(self, old, new):
        target = self._real(new)
        if target == self._real(old):
            target = target.with_name(Path(new).name)
        os.rename(self._real(old), target)

    def link(self, target, source):
        os.link(self._real(source), self._real(target), follow_symlinks=False)

    def symlink(self, target, source):
        os.symlink(source, self._real(target))

    def readlink(self, path):
        return os.readlink(self._real(path))

    def mkdir(self, path, mode):
        os.mkdir(self._real(path), mode)

    def rmdir(self, path):
        os.rmdir(self._real(path))

    def unlink(self, path):
        os.unlink(self._real(path))

    def chmod(self, path, mode):
        os.chmod(self._real(path), mode)

    def chown(self, path, uid, gid):
        os.lchown(self._real(path), uid, gid)

    def utimens(self, path, times=None):
        os.utime(self._real(path), ns=times or (time.time_ns(),) * 2, follow_symlinks=False)

    def truncate(self, path, length, fh=None):
        os.truncate(self._real(path), length)

    def create(self, path, mode, fi=None):
        return os.open(self._real(path), os.O_RDWR | os.O_CREAT, mode)

    def open(self, path, flags):
        return os.open(self._real(path), flags)

    def read(self, path, size, offset, fh):
        return os.pread(fh, size, offset)

    def write(self, path, data, offset, fh):
        return os.pwrite(fh, data, offset)

    def release(self, path, fh):
        os.close(fh)


if __name__ == "__main__":
    from mfusepy import FUSE

    no_cache = dict.fromkeys(("attr_timeout", "entry_timeout", "negative_timeout"), 0)
    FUSE(Caseless(Path(sys.argv[1])), sys.argv[2], foreground=True, nothreads=True, use_ino=True, **no_cache)
