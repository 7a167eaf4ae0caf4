"""Benchmarks. They use the tests' mock provider, and need nothing outside the repository."""
