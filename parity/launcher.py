"""Runs in vLLM's environment. Most of a server's start is imports, so this does them once and forks for each server.

Each line of input is a server's log file and its arguments to `vllm`, as JSON. Each line of output is a process id.
"""

import json
import os
import signal
import sys

answers = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)

import vllm.entrypoints.cli.benchmark.main  # noqa: E402
import vllm.entrypoints.cli.launch  # noqa: E402
import vllm.entrypoints.cli.run_batch  # noqa: E402
import vllm.entrypoints.cli.serve  # noqa: E402, F401
from vllm.entrypoints.cli.main import main  # noqa: E402

# A server that has ended must vanish, which is how its end is noticed.
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
for line in sys.stdin:
    log, *arguments = json.loads(line)
    if pid := os.fork():
        print(pid, file=answers)
        continue
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.setsid()
    answers.close()
    with open(log, "w") as file:  # noqa: PTH123
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.argv = ["vllm", *arguments]
    sys.exit(main())
