#!/usr/bin/env python3
"""Usage: count_words.py FILE...  Counts words on the cluster, one task for each 500 lines, and prints the top five."""

import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import dorami


class Timing(dorami.Middleware):
    def before(self, context: dorami.BaseContext) -> None:
        self.began = time.perf_counter()

    def after(self, context: dorami.BaseContext, output: object) -> None:
        context.log(f"part {context.index} took {time.perf_counter() - self.began:.4f} s")


@dorami.handler(middleware=[Timing()])
def count(text: str) -> dict[str, int]:
    return Counter(re.findall(r"\w+", text.lower()))


def parts(paths: list[str]) -> Iterator[str]:
    for path in paths:
        with open(path, encoding="utf-8", errors="replace") as file:
            while part := "".join(islice(file, 500)):
                yield part


if __name__ == "__main__":
    total: Counter[str] = Counter()
    for counts in dorami.Client().map(count, parts(sys.argv[1:]), ordered=False):
        total.update(counts)
    for word, times in total.most_common(5):
        print(times, word)
