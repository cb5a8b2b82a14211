"""Worker clusters: joining, checking and leaving them, and the credentials with which the manager reaches them."""
