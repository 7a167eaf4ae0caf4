"""A report as text and as HTML, and the status line. This file imports nothing, so that the status line is quick."""
