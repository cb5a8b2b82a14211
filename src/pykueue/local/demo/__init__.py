"""A short story, played with real Jobs on a local cluster. `story` is the script and `board` what the cluster shows."""
