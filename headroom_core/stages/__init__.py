"""The steps of `engine`. Each takes values, returns a value, and changes nothing that it was given."""
