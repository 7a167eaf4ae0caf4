"""The provider's prompt cache: our model of it, and the rules for keeping it warm and for using its loss."""
