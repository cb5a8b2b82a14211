"""The shell of topology-aware scheduling: nodes and pods come in, and pods are steered to their nodes."""
