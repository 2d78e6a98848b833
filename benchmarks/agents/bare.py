"""The limit: the same turns and a check of their writes, with no files, budget or report."""

import asyncio
import json
import sys
from pathlib import Path

import aiohttp


async def main(url: str, rows: Path, connections: str, *models: str) -> None:
    turns = [json.loads(line) for line in rows.read_text().splitlines()]
    queue = ((turn, model) for turn in turns for model in models)
    right = 0

    async def run_turn(session: aiohttp.ClientSession, turn: dict, model: str) -> bool:
        body = {"model": model, "tools": turn["tools"], "messages": list(turn["messages"])}
        while True:
            async with session.post(f"{url}/chat/completions", json=body) as response:
                message = (await response.json())["choices"][0]["message"]
            if not message.get("tool_calls"):
                return True
            body["messages"].append(message)
            for call in message["tool_calls"]:
                name, arguments = call["function"].values()
                recorded = turn["calls"][name]
                if json.loads(arguments) != recorded["arguments"]:
                    return False
                result = {"tool_call_id": call["id"], "content": recorded["result"]}
                body["messages"].append({"role": "tool", **result})

    async def worker(session: aiohttp.ClientSession) -> None:
        nonlocal right
        for turn, model in queue:
            outcome = await run_turn(session, turn, model)
            right += outcome

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(worker(session) for _ in range(int(connections))))
    print(right)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:]))
