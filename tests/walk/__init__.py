"""A seeded random walk over all that can happen to conversations. `scripts/walk` runs many."""
