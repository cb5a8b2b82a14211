"""The admission webhooks: what they decide, how they are served, and how the API server is told of them."""
