"""The private certificate authority that the user names in `SSL_CERT_FILE`."""

import os
import ssl

from treadle.errors import TreadleError


def checked_authority_file() -> str | None:
    """The file's path, or None if none is named. Libraries either crash on a bad one or pass over it in silence."""
    path = os.environ.get("SSL_CERT_FILE")
    if not path:
        return None
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except ssl.SSLError:
        raise TreadleError(
            f"SSL_CERT_FILE names {path}, which is not a PEM certificate. "
            "Save it as PEM (Base-64) in UTF-8, with LF or CRLF line ends."
        ) from None
    except OSError as error:
        raise TreadleError(
            f"SSL_CERT_FILE names {path}, which cannot be read: {error.strerror}. Correct the path, or unset it."
        ) from None
    return path
