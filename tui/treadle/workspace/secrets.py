"""Telling which files probably hold secrets."""

import re
from fnmatch import translate

_NAMES = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd"),
    *(".git-credentials", "credentials", "credentials.json", "secrets.json", "secrets.toml", "secrets.y*ml"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.pem", "*.key", "*.p12", "*.pfx", "*.ppk", "*.keystore"),
)
_NAME = re.compile("|".join(map(translate, _NAMES)))
_PUBLIC = (".pub", ".example", ".sample", ".template", ".dist")
_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\r?\n|\\n)")


def is_secret(name: str, data: bytes | None = None) -> bool:
    """Whether a file probably holds a secret, to judge by its name or by a private key in its bytes."""
    name = name.lower()
    base = name.rpartition("/")[2]
    if not base.endswith(_PUBLIC) and _NAME.match(base):
        return True
    # git's own settings often hold a token in a remote's address.
    if f"/{name}".endswith("/.git/config"):
        return True
    return bool(data and _KEY.search(data))
