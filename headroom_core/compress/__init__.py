"""Shortening one result. `gates.Compressor` is the way in."""
