import statistics
import time


class Results:
    def __init__(self):
        self.missed = []

    def table(self, title, *header):
        print(f"\n{title}\n")
        self.row(*header)
        self.row("---", *["--:"] * (len(header) - 1))

    def row(self, *cells):
        shown = (f"{cell:,.{1 if cell < 100 else 0}f}" if isinstance(cell, float) else str(cell) for cell in cells)
        print("|", " | ".join(shown), "|", flush=True)

    def at_most(self, what, value, limit):
        if value > limit:
            self.missed.append(f"Missed: {what} is {value:,.2f}, and the target is at most {limit:,.2f}.")


def timings_ms(work, times):
    found = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        found.append(1000 * (time.perf_counter() - began))
    return found


def median_ms(work, times):
    return statistics.median(timings_ms(work, times))
