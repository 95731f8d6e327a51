"""Sorts requests by size. Each size has its own threads and its own memory, so none waits behind a larger one."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

KIB, MIB = 2**10, 2**20
MAX_BODY_BYTES = 32 * MIB


class Lane:
    def __init__(self, largest_body: int, threads: int, budget: int) -> None:
        self.largest_body = largest_body
        self.threads = ThreadPoolExecutor(threads, f"count-{largest_body // KIB}k")
        self.budget = budget
        # The bytes that have arrived and are not yet answered. What a client only announces costs nothing.
        self.held = 0
        # Past the budget, only the holder of the turn may go on reading.
        self.turn = asyncio.Lock()


class Lanes:
    def __init__(self) -> None:
        self.all = (
            Lane(16 * KIB, threads=4, budget=64 * MIB),
            Lane(1 * MIB, threads=2, budget=128 * MIB),
            Lane(5 * MIB, threads=2, budget=128 * MIB),
            # One repeated character takes 50 times its size in the tokenizer, so these run one at a time.
            Lane(MAX_BODY_BYTES, threads=1, budget=256 * MIB),
        )

    def for_size(self, size: int) -> Lane:
        for lane in self.all:
            if size <= lane.largest_body:
                return lane
        return self.all[-1]
