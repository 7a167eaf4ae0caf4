"""The steps of `engine`. None changes a value that it was given, and only those that are given the ledger write."""
