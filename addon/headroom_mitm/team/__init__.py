"""A team's gateway: one base URL, a token for each user, and replicas that keep nothing of their own."""
