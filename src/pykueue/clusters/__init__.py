"""Joining worker clusters to a manager, checking on them, and parting from them."""
