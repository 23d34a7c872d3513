"""The one HTTP client's set-up, for feeds and the model endpoint alike.

httpx2 trusts the system's certificates, follows the usual proxy settings, and leaves host names to a proxy to look up.
"""

import ssl
from typing import Any

import httpx2
from socksio import SOCKSError

from upfix.errors import InputError
from upfix.git.urls import without_credentials

CONNECTION_ERRORS = (httpx2.HTTPError, httpx2.InvalidURL, SOCKSError)
"""All that a request may raise. httpx2 lets the SOCKS library's own error through."""


def new_client(*, use_proxy: bool = True, **options: Any) -> httpx2.Client:
    """`options` are those of `httpx2.Client`."""
    try:
        certificates = httpx2.create_ssl_context()
    except OSError as error:
        raise InputError(f"cannot read the certificates in SSL_CERT_FILE: {error.strerror}") from error
    try:
        return httpx2.Client(verify=certificates, trust_env=use_proxy, **options)
    except (ValueError, httpx2.InvalidURL):
        # The library's message may quote the proxy's password.
        raise InputError(
            "HTTPS_PROXY, HTTP_PROXY and ALL_PROXY must each be an http://, https://, socks5:// or socks5h:// address"
        ) from None


def failure_reason(error: BaseException) -> str:
    """Why a request failed, in words that say what to mend."""
    reason = without_credentials(str(error)) or "timed out"
    if isinstance(error, httpx2.ProxyError | SOCKSError):
        return f"the proxy failed: {reason}"
    if _is_certificate_error(error):
        return f"{reason}; to trust a private authority, add it to the system's certificates or set SSL_CERT_FILE"
    return reason


def _is_certificate_error(error: BaseException | None) -> bool:
    if error is None:
        return False
    return isinstance(error, ssl.SSLCertVerificationError) or _is_certificate_error(error.__context__)
