"""The least that a relay made of aiohttp's server and client can do. It records nothing."""

import asyncio
import sys

import aiohttp
import uvloop
from aiohttp import web

HOP_BY_HOP = {"host", "connection", "transfer-encoding"}


async def serve(port: int, upstream: str) -> None:
    session = aiohttp.ClientSession(
        auto_decompress=False,
        cookie_jar=aiohttp.DummyCookieJar(),
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(),
    )

    def passed(headers):
        return [(name, value) for name, value in headers.items() if name.lower() not in HOP_BY_HOP]

    async def relay(request):
        url, body = upstream + request.raw_path, await request.read()
        async with session.post(url, data=body, headers=passed(request.headers)) as answer:
            options = {"status": answer.status, "headers": passed(answer.headers)}
            if answer.content_length is not None:
                return web.Response(body=await answer.read(), **options)
            response = web.StreamResponse(**options)
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
            return response

    server = web.Server(relay, access_log=None)
    listening = await asyncio.get_running_loop().create_server(server, "127.0.0.1", port)
    await listening.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1]), sys.argv[2]))
