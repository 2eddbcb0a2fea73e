"""Fans 1,000 snippets out over a Dask cluster, each in a sandbox of its own.

    pip install "dask[distributed]"
    python dask_snippets.py [SCHEDULER-ADDRESS]

With no address it starts a local cluster. Another needs only libsbx on its workers: the policy
travels to them pickled, and the results travel back.
"""

import os
import sys
import time

from distributed import Client

import sbx

COUNT = 1000
CODE = "result = sum(i * i for i in range(n + 1))"


def run_snippet(n: int, policy: sbx.Policy) -> sbx.SnippetResult:
    return sbx.run_python(CODE, inputs={"n": n}, policy=policy)


def connect() -> Client:
    if len(sys.argv) > 1:
        return Client(sys.argv[1])
    # Threads are enough to fill the cores, since a worker only waits for its sandboxes.
    return Client(
        n_workers=2,
        threads_per_worker=os.cpu_count(),
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )


def main() -> None:
    policy = sbx.Policy(limits={"preset": "low", "processes": 8})
    with connect() as client:
        start = time.monotonic()
        results = client.gather(client.map(run_snippet, range(COUNT), policy=policy))
        seconds = time.monotonic() - start
    for n, done in enumerate(results):
        if done.result != n * (n + 1) * (2 * n + 1) // 6:
            sys.exit(f"snippet {n}: {done.error or done.result}")
    print(f"{len(results)} snippets gave the right answer in {seconds:.1f} s")


if __name__ == "__main__":
    main()
