"""The visibility and explain APIs, which the API server proxies to us. Every replica serves them."""
