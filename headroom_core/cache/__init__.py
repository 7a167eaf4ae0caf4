"""Keeping the provider's prompt cache warm, and saying why when it goes cold."""
