"""Telling which files probably hold secrets."""

import glob
import os
import re
from fnmatch import translate
from pathlib import Path

from treadle.workspace.known_secrets import holds_quoted_secret


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)))


_SECRET_NAME = _any_of(
    *(".env", ".env[._-]*", "*.env", "env.local", ".envrc", ".flaskenv", ".dev.vars", ".dev.vars.*"),
    *(".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".s3cfg", ".vault-token"),
    *(".git-credentials", "credentials", "credentials.json", "credentials.toml", "credentials.y*ml"),
    *(".secret", ".secrets", "secrets.json", "secrets.toml", "secret.y*ml", "secrets.y*ml", "client_secret*.json"),
    *("*.tfvars", "*.tfvars.json", "*.tfstate", "kubeconfig", "kubeconfig.y*ml", "*.kubeconfig", ".dockercfg"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.pem", "*.key", "*.p12", "*.pfx", "*.ppk", "*.keystore"),
)
# Ordinary code and translations have these names too, so such a file is judged by what it holds.
_SUSPECT_NAME = _any_of(
    *("secret.*", "secrets.*", "credentials.*", "auth.json", ".mcp.json", "mcp.json", "wp-config.php"),
    *("local.settings.json", "local_settings.py", "*.local.json", "*.local.toml", "*.local.y*ml"),
)
# git's own settings, a submodule's too, often hold a token in a remote's address.
_SECRET_PATH = re.compile(
    r"/(\.git/((modules|worktrees)/.+/)?config(\.worktree)?|\.docker/config\.json|\.kube/config)$"
)
_PUBLIC = re.compile(r"[._-](pub|example|sample|template|dist)$")
_BACKUP = re.compile(r"^#|([~#]|\.(bak|backup|old|orig|save))+$")
_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\r?\n|\\n)")


def is_secret(name: str, data: bytes | None = None) -> bool:
    """Whether a file probably holds a secret, to judge by its name, and by its bytes if those are given."""
    name = name.lower()
    base = _base(name)
    if _SECRET_NAME.match(base) and not _PUBLIC.search(base):
        return True
    if "config" in base and _SECRET_PATH.search(f"/{name}"):
        return True
    if not data:
        return False
    return bool(_KEY.search(data)) or (_is_suspect(base) and holds_quoted_secret(data))


def names_a_secret(argument: str, root: Path) -> bool:
    """Whether a command's argument names a secret file that exists, as `.env`, `.e*` or `--file=.env` do."""
    for part in re.split("[=:@]", argument):
        pattern = os.path.expanduser(part)  # noqa: PTH111 - never raises
        for name in glob.iglob(pattern, root_dir=root):  # noqa: PTH207 - the pattern may be absolute
            if is_secret(name) or is_secret(os.path.realpath(root / name)):
                return True
    return False


def is_worth_a_look(name: str) -> bool:
    """Whether `is_secret` may say yes for a file of this name, other than for a private key in it."""
    return is_secret(name) or _is_suspect(_base(name.lower()))


def _is_suspect(base: str) -> bool:
    return bool(_SUSPECT_NAME.match(base)) and not _PUBLIC.search(base)


def _base(name: str) -> str:
    """The file's own name, without what an editor adds for a backup."""
    return _BACKUP.sub("", name.rpartition("/")[2])
