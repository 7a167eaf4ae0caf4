"""The clients' own settings: what they say about the network, and how they point a client at the proxy.

`claude_code` and `codex` know one client each. `edits` changes their files reversibly, through `documents`.
"""
