"""The folders that tools make, by kind. Listing, searching, the sandbox and undo each pass over the kinds they may."""

REPOSITORIES = frozenset({".git", ".hg", ".svn", ".jj"})
CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"})
PACKAGES = frozenset({"node_modules", "bower_components", "site-packages"})
"""These hold other people's code, as it was installed."""
TOOL_STATE = frozenset({".venv", ".tox", ".nox", ".gradle", ".terraform", ".next", "CMakeFiles"})
"""A tool keeps its own files in these, and may keep secrets among them."""

GENERATED = REPOSITORIES | CACHES | PACKAGES | TOOL_STATE
"""The names of all the folders that hold no work of the user's."""

BUILD_OUTPUT = frozenset({"build", "_build", "dist", "target", "out", "obj", "vendor", "Pods", "coverage", "htmlcov"})
"""A folder with one of these names is usually made by a build, but may hold the user's work."""

ENVIRONMENT_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})
"""A folder that holds one of these is an environment of installed packages, whatever it is called."""
CACHE_MARK = "CACHEDIR.TAG"
BUILD_MARKS = frozenset({CACHE_MARK, "CMakeCache.txt"})
"""A folder that holds one of these has been built in. It may be a folder of source too."""

MADE_BESIDE = {
    "conda-meta": frozenset({"bin", "conda-meta", "envs", "include", "lib", "Library", "libexec", "pkgs", "share"}),
    CACHE_MARK: frozenset({"debug", "release"}),
}
"""For a mark, the folders that its tool makes beside it. Cargo's `target` has the second mark."""
