"""What the clients' own settings cost, worked out from the user's sessions, and how to change them."""
