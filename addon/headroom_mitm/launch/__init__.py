"""Starting the proxy and its clients: the background proxy, its service, the child process, the clients' settings."""
