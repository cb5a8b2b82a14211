"""The kubelet of `pykueue up --execute`, which runs each container's command as a process of this machine."""
