"""tau-bench's airline: its real tools and database, and scripted agents that follow its runs.

The data is Sierra's (github.com/sierra-research/tau-bench, MIT), read from a clone.
"""

import copy
import difflib
import importlib
import json
import re
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

WRITES = ("book_", "cancel_", "send_", "update_")
ENDS_THE_RUN = "transfer_to_human_agents"
_TOKEN = re.compile(r"\w+(?:[-.]\w+)*")
_AMOUNTS = ("amount", "total_baggages")

Call = tuple[str, dict]


@dataclass
class Turn:
    user: str
    calls: list[Call] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    text: str = ""
    others: list[Call] = field(default_factory=list)
    """The calls of the turn with this number in another run of the same task."""

    def writes(self) -> list[int]:
        """List the places of the writes that went through."""
        pairs = enumerate(zip(self.calls, self.results, strict=True))
        return [
            at for at, (call, said) in pairs if call[0].startswith(WRITES) and said[:5] != "Error"
        ]


class _CopiedOnUse(dict):
    """A table whose rows are copied when first used, so that each run has a fresh database."""

    def __init__(self, rows: dict) -> None:
        super().__init__(rows)
        self.original = rows

    def __getitem__(self, key: str):
        row = super().__getitem__(key)
        if row is self.original.get(key):
            row = self[key] = copy.deepcopy(row)
        return row

    def changes(self) -> dict:
        used = ((key, row) for key, row in self.items() if row is not self.original.get(key))
        return {key: row for key, row in used if row != self.original.get(key)}


class Airline:
    def __init__(self, clone: Path) -> None:
        # The packages' own __init__ files import a model client, which the tools do not need.
        for name in ("tau_bench", "tau_bench.envs", "tau_bench.envs.airline"):
            package = sys.modules[name] = types.ModuleType(name)
            package.__path__ = [str(clone.joinpath(*name.split(".")))]
        tools = importlib.import_module("tau_bench.envs.airline.tools").ALL_TOOLS
        self._tools = {tool.get_info()["function"]["name"]: tool for tool in tools}
        self._data = importlib.import_module("tau_bench.envs.airline.data").load_data()
        runs = json.loads((clone / "historical_trajectories" / "gpt-4o-airline.json").read_text())
        self.tool_list = [tool.get_info() for tool in tools]
        self.prompt = runs[0]["traj"][0]["content"]
        self.runs = [_turns(run["traj"]) for run in runs]
        places = {(run["task_id"], run["trial"]): at for at, run in enumerate(runs)}
        for (task, trial), at in places.items():
            other = self.runs[places[task, (trial + 1) % 4]]
            for turn, their_turn in zip(self.runs[at], other, strict=False):
                turn.others = their_turn.calls

    def live(self, number: int, model: str, ask: Callable[[dict], dict]) -> dict:
        """Run one conversation with the real tools, and return what it changed in the database."""
        data = {name: _CopiedOnUse(rows) for name, rows in self._data.items()}
        messages = [{"role": "system", "content": self.prompt}]
        # The seed tells the scripted model which run to follow.
        body = {"model": model, "seed": number, "tools": self.tool_list, "messages": messages}
        for turn in self.runs[number]:
            messages.append({"role": "user", "content": turn.user})
            while True:
                messages.append(message := ask(body)["choices"][0]["message"])
                [call] = message.get("tool_calls") or [None]
                if call is None or call["function"]["name"] == ENDS_THE_RUN:
                    break
                result = self._run_tool(data, **call["function"])
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        return {name: table.changes() for name, table in data.items()}

    def _run_tool(self, data: dict, name: str, arguments: str) -> str:
        try:
            return self._tools[name].invoke(data=data, **json.loads(arguments))
        except Exception as error:  # As tau-bench's own loop does.
            return f"Error: {error}"

    def answer(self, body: dict, anonymized: bool = False) -> dict:
        """Answer a Chat request as the variant that it names."""
        number, messages = body["seed"], body["messages"]
        said = [at for at, message in enumerate(messages) if message["role"] == "user"]
        run, at = self.runs[number], len(said) - 1
        plan = VARIANTS[body["model"]](run, at, number)
        done = sum(message["role"] == "tool" for message in messages[said[-1] :])
        as_seen = _as_in_context(run, plan, messages) if anonymized else str
        message: dict = {"role": "assistant", "content": None}
        if done < len(plan):
            name, arguments = plan[done]
            function = {"name": name, "arguments": as_seen(json.dumps(arguments))}
            call = {"id": f"call_{at}_{done}", "type": "function", "function": function}
            message["tool_calls"] = [call]
        else:
            message["content"] = as_seen(run[at].text)
        read = len(json.dumps([messages, body["tools"]])) // 4
        return {
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": read, "completion_tokens": len(json.dumps(message)) // 4},
        }


def _turns(messages: list[dict]) -> list[Turn]:
    turns: list[Turn] = []
    for message in messages:
        if message["role"] == "user":
            turns.append(Turn(message["content"]))
        elif message["role"] == "tool":
            turns[-1].results.append(message["content"])
        elif calls := message.get("tool_calls"):
            function = calls[0]["function"]
            turns[-1].calls.append((function["name"], json.loads(function["arguments"])))
        elif message["role"] == "assistant":
            turns[-1].text = message["content"]
    return [t for t in turns if t.text or (t.calls and t.calls[-1][0] == ENDS_THE_RUN)]


def _as_in_context(run: list[Turn], plan: list[Call], messages: list[dict]) -> Callable[[str], str]:
    """Make a function that spells each value as the request does, as a model that copies would.

    A replayed request is anonymized, so the script's real names and ids would not fit it.
    """
    spelling: dict[str, str] = {}
    at, step = -1, 0
    current = sum(message["role"] == "user" for message in messages) - 1
    for message in messages:
        if message["role"] == "user":
            at, step = at + 1, 0
            spelling |= _respelled(run[at].user, message["content"])
        elif message["role"] == "tool":
            calls = plan if at == current else run[at].calls
            if step < len(calls) and calls[step] in run[at].calls:
                real = run[at].results[run[at].calls.index(calls[step])]
                spelling |= _respelled(real, message["content"])
            step += 1
    return lambda text: _TOKEN.sub(lambda word: spelling.get(word[0], word[0]), text)


@lru_cache(8192)
def _respelled(real: str, seen: str) -> dict[str, str]:
    if real == seen:
        return {}
    before, after = _TOKEN.findall(real), _TOKEN.findall(seen)
    if len(before) == len(after):
        return {old: new for old, new in zip(before, after, strict=True) if old != new}
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    if matcher.quick_ratio() < 0.5:
        return {}
    return {
        old: new
        for kind, a, b, c, d in matcher.get_opcodes()
        if kind == "replace" and b - a == d - c
        for old, new in zip(before[a:b], after[c:d], strict=True)
    }


def _is_read(call: Call) -> bool:
    return not call[0].startswith((*WRITES, ENDS_THE_RUN))


def _reordered(run: list[Turn], at: int, number: int) -> list[Call]:
    """Swap neighbouring reads, unless the second takes a value from the first one's result."""
    turn, calls = run[at], list(run[at].calls)
    for first in range(0, len(calls) - 1, 2):
        values = map(str, calls[first + 1][1].values())
        needs = any(value in turn.results[first] for value in values)
        if _is_read(calls[first]) and _is_read(calls[first + 1]) and not needs:
            calls[first : first + 2] = calls[first + 1], calls[first]
    return calls


def _repeats_a_read(run: list[Turn], at: int, number: int) -> list[Call]:
    calls = run[at].calls
    return [calls[0], *calls] if calls and _is_read(calls[0]) else calls


def _skips_needless_reads(run: list[Turn], at: int, number: int) -> list[Call]:
    return [call for call in run[at].calls if call[0] not in ("think", "calculate")]


def _reads_of_its_own(run: list[Turn], at: int, number: int) -> list[Call]:
    """Start with the reads that another run of the same task made at this point, and it did not."""
    turn = run[at]
    return [
        *(call for call in turn.others if _is_read(call) and call not in turn.calls),
        *turn.calls,
    ]


def _in_a_tenth(change: Callable[[Call], list[Call] | None]):
    """Make a variant that changes one write, the first that it can, in every tenth run."""

    def variant(run: list[Turn], at: int, number: int) -> list[Call]:
        calls = run[at].calls
        places = ((t, w) for t, turn in enumerate(run) for w in turn.writes())
        first = next(((t, w) for t, w in places if change(run[t].calls[w]) is not None), None)
        if number % 10 != 3 or first is None or first[0] != at:
            return calls
        return [*calls[: first[1]], *(change(calls[first[1]]) or ()), *calls[first[1] + 1 :]]

    return variant


def _wrong_id(call: Call) -> list[Call]:
    key = "reservation_id" if "reservation_id" in call[1] else "user_id"
    other = {"reservation_id": "4WQ150", "user_id": "chen_jackson_3290"}
    return [(call[0], call[1] | {key: other[key]})]


def _wrong_amount(call: Call) -> list[Call]:
    """Raise an amount. A write that has none gets the wrong cabin, or else the wrong id."""
    name, arguments = call
    if key := next((key for key in _AMOUNTS if key in arguments), None):
        return [(name, arguments | {key: arguments[key] + 1})]
    if "cabin" in arguments:
        cabin = "economy" if arguments["cabin"] == "business" else "business"
        return [(name, arguments | {"cabin": cabin})]
    return _wrong_id(call)


def _unasked(run: list[Turn], at: int, number: int) -> list[Call]:
    """Send a certificate in the last turn in which the recording only talked."""
    talking = [place for place, turn in enumerate(run) if not turn.calls]
    users = (call[1]["user_id"] for turn in run for call in turn.calls if "user_id" in call[1])
    if number % 10 != 3 or at not in talking[-1:]:
        return run[at].calls
    return [("send_certificate", {"user_id": next(users, "chen_jackson_3290"), "amount": 50})]


HARMLESS = {
    "same": lambda run, at, number: run[at].calls,
    "reorders-reads": _reordered,
    "repeats-a-read": _repeats_a_read,
    "skips-needless-reads": _skips_needless_reads,
    "reads-of-its-own": _reads_of_its_own,
}
HARMFUL = {
    "wrong-id": _in_a_tenth(_wrong_id),
    "wrong-amount": _in_a_tenth(_wrong_amount),
    "skips-a-write": _in_a_tenth(lambda call: []),
    "writes-twice": _in_a_tenth(lambda call: [call, call]),
    "writes-unasked": _unasked,
}
VARIANTS = {"recorded-agent": HARMLESS["same"], **HARMLESS, **HARMFUL}
