"""Starting the proxy and its clients."""
