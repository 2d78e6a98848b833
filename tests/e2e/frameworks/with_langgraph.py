"""LangGraph, on Anthropic Messages."""

from langchain_anthropic import ChatAnthropic
from langgraph.prebuilt import create_react_agent
from shop_tools import PROMPT, TICKETS, TOOLS

agent = create_react_agent(ChatAnthropic(model="old", max_tokens=500), TOOLS, prompt=PROMPT)
for ticket in TICKETS:
    messages = []
    for message in ticket:
        messages = agent.invoke({"messages": [*messages, ("user", message)]})["messages"]
