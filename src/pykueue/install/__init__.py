"""Registering the controller with the API server: its CRDs, webhook configurations and APIServices, and its address."""
