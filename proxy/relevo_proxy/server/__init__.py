"""How calls reach the recorder.

base_url.py   the aiohttp server that an app's base URL points at
intercept.py  mitmproxy, which decrypts the configured hosts and hands their calls to that server
relay.py      one request on its way to a provider, and the response on its way back
upstream.py   a provider's host, and the pool of connections to it
connection.py one such connection, and its responses
tls.py        its encryption
outbound.py   the user's own outbound proxy
control.py    the proxy's own endpoints, under /_relevo/
sockets.py    the listening socket and the TLS contexts
"""
