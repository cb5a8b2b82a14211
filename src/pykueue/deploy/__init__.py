"""Running in a cluster: the manifests, which `pykueue install` applies and the Helm chart is written from."""
