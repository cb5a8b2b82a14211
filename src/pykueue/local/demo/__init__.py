"""A short story, played with real Jobs on a local cluster. `player` has the script, `board` what the cluster shows."""
