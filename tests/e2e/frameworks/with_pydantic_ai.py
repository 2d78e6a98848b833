"""pydantic-ai, on OpenAI Chat."""

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from shop_tools import PROMPT, TICKETS, TOOLS

agent = Agent(OpenAIChatModel("old"), instructions=PROMPT, tools=TOOLS)
for ticket in TICKETS:
    history = None
    for message in ticket:
        history = agent.run_sync(message, message_history=history).all_messages()
