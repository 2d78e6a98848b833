"""Every benchmark, one after another. Give names to run only those; --quick is passed on."""

import subprocess
import sys

NAMES = (
    "proxy",
    "proxy.soak",
    "dialects",
    "traffic",
    "anonymize",
    "anonymize.accuracy",
    "anonymize.damage",
    "anonymize.agent_traffic",
    "graders",
    "cases",
    "importing",
    "engine",
    "agents",
    "commands",
    "pages",
    "coverage",
    "recommend",
    "verdicts",
)

flags = [argument for argument in sys.argv[1:] if argument.startswith("-")]
for name in [argument for argument in sys.argv[1:] if argument not in flags] or NAMES:
    print(f"## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *flags], check=True)
