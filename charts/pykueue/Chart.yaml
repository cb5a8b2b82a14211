# Written by `make generate` from src/pykueue/deploy. Do not edit.
apiVersion: v2
name: pykueue
description: Job queueing for Kubernetes, with Kueue's API and decisions
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.32.0-0'
