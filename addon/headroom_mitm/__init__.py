"""All of Headroom that touches mitmproxy or the user's machine: the addon, the CA and the `headroom` command."""
