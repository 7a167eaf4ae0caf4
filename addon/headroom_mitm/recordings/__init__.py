"""The conversations that a user already has, and their replay for `headroom estimate`."""
