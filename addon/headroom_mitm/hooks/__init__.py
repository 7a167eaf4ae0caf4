"""All that handles mitmproxy's flows."""
