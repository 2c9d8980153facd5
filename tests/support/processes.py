"""Helpers for the `start` fixture."""

import textwrap

PATIENCE = 120


def run_together(start, script, path):
    """Runs four copies of a script, each with its `number`, and returns what they print."""
    processes = [
        start("print(); number = int(input())\n" + textwrap.dedent(script), path) for _ in range(4)
    ]
    for process in processes:
        process.stdout.readline()
    for number, process in enumerate(processes):
        print(number, file=process.stdin, flush=True)
    printed = [process.stdout.read() for process in processes]
    assert [process.wait(PATIENCE) for process in processes] == [0] * 4
    return printed
