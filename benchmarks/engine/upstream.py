"""An OpenAI Chat mock that answers at once, and counts its calls at GET /calls."""

import json
import sys

from aiohttp import web


def application() -> web.Application:
    calls = 0

    async def chat(request: web.Request) -> web.Response:
        nonlocal calls
        calls += 1
        body = json.loads(await request.read())
        text = f"Thanks for asking. {body['messages'][-1]['content']} It arrives within 14 days."
        message = {"role": "assistant", "content": text}
        return web.json_response(
            {
                "id": f"chatcmpl-{calls}",
                "object": "chat.completion",
                "created": 1,
                "model": body["model"],
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 20, "completion_tokens": 30, "total_tokens": 50},
            }
        )

    async def count(_: web.Request) -> web.Response:
        return web.Response(text=str(calls))

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", chat), web.get("/calls", count)])
    return app


if __name__ == "__main__":
    web.run_app(application(), host="127.0.0.1", port=int(sys.argv[1]), access_log=None)
