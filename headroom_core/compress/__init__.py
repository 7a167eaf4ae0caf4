"""Views of tool results. `gates.Compressor` is the way in.

To add a tool's way of saying "passed", "failed" or "in progress": a row in `signals.py`, whose example is its test.
A program that prints files, or asks for an answer: its name in `intent/programs.py` or `intent/base.py`.
A client's wrapper: a row in `wrappers.py`, and its words for how a call ended in `endings.py`.
A kind of content: a module in `kinds/` that defines a `Kind`, its code in `codes.py`, a line in `router.py`, and a
sample in tests/core/compress/test_fuzz.py.
"""
