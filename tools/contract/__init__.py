"""What every later release must keep: a snapshot of it, the rules for what breaks it, and its reference page.

`make generate` brings the snapshot and docs/reference.md up to date, and refuses to record a breaking change.
"""
