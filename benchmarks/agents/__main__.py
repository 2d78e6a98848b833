"""Runs the agent benchmarks. tau-bench's part needs TAU_BENCH, the folder of a clone."""

import os
import sys

from benchmarks.agents import loop_cpu, tau_bench

loop_cpu.main(quick="--quick" in sys.argv)
if "TAU_BENCH" in os.environ:
    tau_bench.main([])
