"""The dashboard of a team: one cache, of which each viewer sees what their RBAC allows.

Its own account only reads and asks for reviews. Whatever else a viewer needs, and every write, is sent with the token
that they signed in with, so the dashboard needs no right to impersonate anybody.
"""
