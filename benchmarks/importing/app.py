"""Make the same few calls under one real instrumentation, and save what it logs.

    python app.py INSTRUMENTATION OPENAI_URL ANTHROPIC_URL OUTPUT [CALLS]

INSTRUMENTATION may end in `+bodies`, which adds the manual's hook for request bodies, or in
`+openinference`, which adds OpenInference's instrumentation of OpenAI's SDK.
With CALLS, it sends the recorded requests in that file instead, as `resending.py` describes.
This runs in the instrumentation's own environment. Nothing is sent to any logging service.
"""

import importlib
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

os.environ |= {
    "OPENAI_API_KEY": "unused",
    "ANTHROPIC_API_KEY": "unused",
    "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental,gen_ai_tool_definitions",
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY",
}

MANUAL = Path(__file__).parents[2] / "docs" / "importing.md"
GPT, CLAUDE = "gpt-6-luna", "claude-haiku-5-5"
SYSTEM = "You answer for a garden shop."
ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
TEAM = {
    "type": "object",
    "properties": {"team": {"type": "string"}},
    "required": ["team"],
    "additionalProperties": False,
}
FORMAT = {"name": "route", "schema": TEAM, "strict": True}
TOOL = {"name": "find_order", "description": "Finds an order."}
RESULT = "The parcel is in the van."

INSTRUMENTORS = {
    "openinference": [
        "openinference.instrumentation.openai:OpenAIInstrumentor",
        "openinference.instrumentation.anthropic:AnthropicInstrumentor",
    ],
    "openllmetry": [
        "opentelemetry.instrumentation.openai:OpenAIInstrumentor",
        "opentelemetry.instrumentation.anthropic:AnthropicInstrumentor",
    ],
    "opentelemetry": [
        "opentelemetry.instrumentation.genai.openai:OpenAIInstrumentor",
        "opentelemetry.instrumentation.genai.anthropic:AnthropicInstrumentor",
    ],
    "openinference-langchain": ["openinference.instrumentation.langchain:LangChainInstrumentor"],
}


def user(text: str) -> dict:
    return {"role": "user", "content": text}


def call_chat(client) -> None:
    def ask(messages, **settings):
        system = {"role": "system", "content": SYSTEM}
        return client.chat.completions.create(model=GPT, messages=[system, *messages], **settings)

    ask([user("¿When does my rake come?")], temperature=0.2, max_completion_tokens=300)
    schema = {"type": "json_schema", "json_schema": FORMAT}
    ask([user("I was charged twice.")], response_format=schema, reasoning_effort="low")
    list(ask([user("And my hose?")], stream=True, stream_options={"include_usage": True}))
    tools = [{"type": "function", "function": {**TOOL, "parameters": ORDER}}]
    history = [user("Where is the order with my seeds?")]
    for follow_up in (
        {"role": "tool", "tool_call_id": "call_1", "content": RESULT},
        user("Thanks"),
    ):
        said = ask(history, tools=tools).choices[0].message
        history = [*history, said.model_dump(exclude_none=True), follow_up]
    ask(history, tools=tools)


def call_responses(client) -> None:
    def ask(given, **settings):
        return client.responses.create(model=GPT, instructions=SYSTEM, input=given, **settings)

    ask("When does my spade come?", max_output_tokens=300, temperature=0.2)
    schema = {"format": {"type": "json_schema", **FORMAT}}
    ask([user("My invoice is wrong.")], text=schema, reasoning={"effort": "low"})
    tools = [{"type": "function", **TOOL, "parameters": ORDER, "strict": False}]
    history = [user("Where is the order with my bulbs?")]
    history += [item.model_dump(exclude_none=True) for item in ask(history, tools=tools).output]
    history.append({"type": "function_call_output", "call_id": "call_1", "output": RESULT})
    ask(history, tools=tools)


def call_anthropic(client) -> None:
    def ask(messages, **settings):
        return client.messages.create(
            model=CLAUDE, system=SYSTEM, max_tokens=300, messages=messages, **settings
        )

    ask([user("When does my fork come?")], stop_sequences=["END"])
    ask([user("Refund me.")], output_config={"format": {"type": "json_schema", "schema": TEAM}})
    tools = [{**TOOL, "input_schema": ORDER}]
    history = [user("Where is the order with my pots?")]
    said = [block.model_dump(exclude_none=True) for block in ask(history, tools=tools).content]
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": RESULT}
    history += [{"role": "assistant", "content": said}, {"role": "user", "content": [result]}]
    ask(history, tools=tools)


def call_langchain(to_openai: dict, to_anthropic: dict, callbacks: list) -> None:
    from langchain_anthropic import ChatAnthropic
    from langchain_openai import ChatOpenAI

    config = {"callbacks": callbacks}
    for goods, model in (
        ("seeds", ChatOpenAI(model=GPT, max_tokens=300, **to_openai)),
        ("pots", ChatAnthropic(model=CLAUDE, max_tokens=300, **to_anthropic)),
    ):
        model.invoke([("system", SYSTEM), user(f"When do my {goods} come?")], config)
        routing = model.with_structured_output({"title": "route", **TEAM}, method="json_schema")
        routing.invoke([("system", SYSTEM), user(f"Refund my {goods}.")], config)
        agent = model.bind_tools([{**TOOL, "parameters": ORDER}])
        history = [("system", SYSTEM), user(f"Where is the order with my {goods}?")]
        said = agent.invoke(history, config)
        result = {"role": "tool", "tool_call_id": said.tool_calls[0]["id"], "content": RESULT}
        agent.invoke([*history, said, result], config)


def call_strands(openai_url: str) -> None:
    from strands import Agent, tool
    from strands.models.openai import OpenAIModel

    @tool
    def find_order(order: str) -> str:
        """Finds an order."""
        return RESULT

    model = OpenAIModel(client_args={"base_url": openai_url}, model_id=GPT)
    Agent(model, system_prompt=SYSTEM, callback_handler=None)("When does my rake come?")
    agent = Agent(model, tools=[find_order], system_prompt=SYSTEM, callback_handler=None)
    agent("Where is the order with my seeds?")
    agent("Thanks")


def collect_runs(runs: dict) -> str:
    """Start a stand-in for LangSmith's service on loopback, and return its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            run = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
            if "id" in run:
                runs.setdefault(run["id"], {}).update({k: v for k, v in run.items() if v})
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"{}")

        do_PATCH = do_GET = do_POST

        def log_message(self, *_: object) -> None:
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def main(name: str, openai_url: str, anthropic_url: str, output: str, calls: str = "") -> None:
    from google.protobuf.json_format import MessageToJson
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    spans, tracer, runs, callbacks = InMemorySpanExporter(), TracerProvider(), {}, []
    tracer.add_span_processor(SimpleSpanProcessor(spans))
    name, _, added = name.partition("+")
    to_openai, to_anthropic = {"base_url": openai_url}, {"base_url": anthropic_url}
    if added == "bodies":
        hook = {}
        exec(MANUAL.read_text().split("```python")[1].split("```")[0], hook)
        tracer.add_span_processor(hook["RequestBodies"]())
        for sdk, options in (("openai", to_openai), ("anthropic", to_anthropic)):
            client = importlib.import_module(sdk).DefaultHttpxClient
            options["http_client"] = client(event_hooks={"request": [hook["log_body"]]})
    instrumentors = INSTRUMENTORS.get(name.removesuffix("-indexed"), [])
    for instrumentor in INSTRUMENTORS[added][:1] if added == "openinference" else instrumentors:
        module, _, kind = instrumentor.partition(":")
        getattr(importlib.import_module(module), kind)().instrument(tracer_provider=tracer)
    if name != "strands":
        gpt = importlib.import_module("openai").OpenAI(**to_openai)
        claude = importlib.import_module("anthropic").Anthropic(**to_anthropic)
    if name.startswith("langfuse"):
        from langfuse import Langfuse

        keys = {"public_key": "pk", "secret_key": "sk", "base_url": collect_runs({})}
        Langfuse(**keys, tracer_provider=tracer, span_exporter=InMemorySpanExporter())
        if name == "langfuse":
            importlib.import_module("langfuse.openai")
        else:
            callbacks.append(importlib.import_module("langfuse.langchain").CallbackHandler())
    if name.startswith("langsmith"):
        import langsmith
        from langsmith import wrappers

        client = langsmith.Client(collect_runs(runs), api_key="unused", auto_batch_tracing=False)
        langsmith.configure(client=client, enabled=True)
        gpt, claude = wrappers.wrap_openai(gpt), wrappers.wrap_anthropic(claude)

    if calls:
        importlib.import_module("resending").through_sdks(gpt, claude, Path(calls))
    elif name == "strands":
        trace.set_tracer_provider(tracer)
        call_strands(openai_url)
    elif name.endswith("langchain"):
        call_langchain(to_openai, to_anthropic, callbacks)
    else:
        call_chat(gpt)
        call_responses(gpt)
        # Langfuse's SDK has no wrapper for Anthropic's.
        if name != "langfuse":
            call_anthropic(claude)

    if runs:
        from langsmith.schemas import Run

        text = "\n".join(Run(**run).model_dump_json() for run in runs.values())
    else:
        text = MessageToJson(encode_spans(spans.get_finished_spans()), indent=None)
    Path(output).write_text(text + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
