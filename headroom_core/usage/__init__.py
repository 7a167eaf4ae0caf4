"""What was done and what it saved, from the provider's own usage figures."""
