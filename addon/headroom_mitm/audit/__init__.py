"""An audit: all that the model saw in a changed form, for the terminal, a page and mitmweb."""
