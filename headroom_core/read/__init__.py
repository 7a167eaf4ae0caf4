"""Reading a request and its response: who sent it, and what its history holds."""
