"""python -m benchmarks.anonymize.agent_traffic [--calls N] [--presidio-share N]

Times a default harvest of agent traffic, beside Presidio on the same distinct text. Conversations
have 20 turns, and their history grows from 50 to 390 KB with source code or CRM records.
"""

import argparse
import json
import os
import random
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

from faker import Faker

from benchmarks.anonymize import conversations
from benchmarks.anonymize.presidio import run_presidio
from benchmarks.harness import REPLAY, measure, print_table
from relevo.project import Project
from relevo_proxy.keys import Key

TURNS = 20
FIRST_RESULT, LATER_RESULTS = 50_000, 18_000
SYSTEM = "You are an assistant with tools. Read what you need, then answer in a few sentences."


def source_code() -> Iterator[str]:
    """Yield the lines of the standard library, as an agent's tool for reading files gives them."""
    for path in sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py")):
        yield from path.read_text("utf-8", errors="replace").splitlines(keepends=True)


def crm_records() -> Iterator[str]:
    fake = Faker()
    fake.seed_instance(1)
    while True:
        record = {
            "customer_id": f"C-{fake.random_number(7)}",
            "name": fake.name(),
            "email": fake.free_email(),
            "phone": fake.phone_number(),
            "address": {
                "street": fake.street_address(),
                "city": fake.city(),
                "zip": fake.zipcode(),
            },
            "company": fake.company(),
            "status": fake.random_element(["lead", "active", "churned"]),
            "balance": fake.random_number(6) / 100,
            "updated_at": fake.iso8601(),
            "notes": f"Spoke with {fake.first_name()}. {fake.paragraph(4)}",
        }
        yield json.dumps(record)


def take(parts: Iterator[str], size: int) -> list[str]:
    taken = []
    while size > 0:
        taken.append(next(parts))
        size -= len(taken[-1])
    return taken


def traffic(calls: int) -> list[dict]:
    """Make conversations that read code and CRM records in turn."""
    code, records = source_code(), crm_records()
    talks = []
    for number in range(calls // TURNS):
        messages: list[dict] = [{"role": "system", "content": SYSTEM}]
        for turn in range(TURNS):
            size = LATER_RESULTS if turn else FIRST_RESULT
            if number % 2:
                tool, result = "search_customers", f"[{', '.join(take(records, size))}]"
            else:
                tool, result = "read_file", "".join(take(code, size))
            if not turn:
                messages.append({"role": "user", "content": f"Please look into task {number}."})
            function = {"name": tool, "arguments": json.dumps({"page": turn})}
            call = {"id": f"call_{number}_{turn}", "type": "function", "function": function}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        messages[-2:] = [{"role": "assistant", "content": "I have read it all. Nothing is wrong."}]
        talks.append({"id": f"task-{number}", "messages": messages})
    return talks


def harvest(talks: list[dict]):
    key = Key.generate()
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "replay.toml").touch()
        conversations.record(Project.find(Path(folder)), key.public, talks)
        environment = os.environ | {"RELEVO_KEY": key.export()}
        return measure([REPLAY, "harvest"], cwd=folder, env=environment)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--calls", type=int, default=1000)
    parser.add_argument("--quick", dest="calls", action="store_const", const=40)
    parser.add_argument(
        "--presidio-share", type=int, default=50, help="Presidio reads one text in this many"
    )
    options = parser.parse_args()
    talks = traffic(options.calls)
    done = harvest(talks)
    print(done.output)

    texts = conversations.distinct_texts(talks)
    results = [text for text in texts if len(text) >= LATER_RESULTS]
    sample = random.Random(1).sample(results, max(len(results) // options.presidio_share, 2))
    size, sample_size = sum(map(len, texts)), sum(map(len, sample))
    presidio_s = run_presidio({"sample": sample})["sample"]["cpu_s"] * size / sample_size
    print_table(
        [f"Harvest of {options.calls} calls", ""],
        [
            ["Distinct text, MB", size / 1e6],
            ["CPU s, whole harvest, with loading", done.cpu_s],
            [f"CPU s, Presidio, scaled from {sample_size // 1000} KB, without loading", presidio_s],
            ["Ratio", done.cpu_s / presidio_s],
            ["Peak MB", done.peak_mb],
        ],
    )


if __name__ == "__main__":
    main()
