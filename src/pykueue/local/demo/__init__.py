"""A short story, played with real Jobs on a local cluster. `player` has the script and `board` what the cluster shows."""
