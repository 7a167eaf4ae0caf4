"""Making clients trust the proxy: the CA, certificate bundles and environment variables."""
