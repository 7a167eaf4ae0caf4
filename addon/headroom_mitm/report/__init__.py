"""The statistics as text and as HTML."""
