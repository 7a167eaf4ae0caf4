"""A mock provider, scripted clients and real servers, for the tests and the benchmarks."""
