"""The logs of any tool."""
