"""The limit: the same calls and check, with no files, retries, budget, statistics or report."""

import asyncio
import json
import sys
from pathlib import Path

import aiohttp


async def main(url: str, rows: Path, connections: str, *models: str) -> None:
    cases = [json.loads(line) for line in rows.read_text().splitlines()]
    queue = ((case, model) for case in cases for model in models)
    passed = 0

    async def worker(session: aiohttp.ClientSession) -> None:
        nonlocal passed
        for case, model in queue:
            body = {"model": model, "messages": [{"role": "user", "content": case["input"]}]}
            async with session.post(f"{url}/chat/completions", json=body) as response:
                reply = await response.json()
            passed += case["target"] in reply["choices"][0]["message"]["content"]

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(worker(session) for _ in range(int(connections))))
    print(passed)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:]))
