"""The OpenAI Agents SDK, on the Responses API: streamed, and chained by response id."""

import asyncio

from shop_tools import PROMPT, TICKETS, TOOLS

from agents import Agent, Runner, function_tool, set_tracing_disabled


async def main():
    agent = Agent(
        "Refunds", instructions=PROMPT, model="old", tools=list(map(function_tool, TOOLS))
    )
    for ticket in TICKETS:
        previous = None
        for message in ticket:
            result = Runner.run_streamed(
                agent, message, previous_response_id=previous, auto_previous_response_id=True
            )
            async for _ in result.stream_events():
                pass
            previous = result.last_response_id


set_tracing_disabled(True)
asyncio.run(main())
