"""A client for the servers that the tests start."""

import ssl

import httpx


class LoopbackClient(httpx.Client):
    """These servers speak plain HTTP, so it does not spend a tenth of a second on reading certificates."""

    def __init__(self, url, key=None, **options):
        headers = {"authorization": f"Bearer {key}"} if key else {}
        trusts_nobody = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        super().__init__(base_url=url, headers=headers, timeout=120, verify=trusts_nobody, **options)
