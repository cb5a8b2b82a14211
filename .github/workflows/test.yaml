# Untested: this workflow has never run.
name: test

on:
  push:
    branches: [main, "release-*"]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the upgrade test runs the previous release
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run

  package:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        image: ["python:3.11-slim", "python:3.11-alpine", "python:3-slim", "python:3-alpine"]
    steps:
      - uses: actions/checkout@v4
      - name: It installs without a compiler
        env:
          IMAGE: ${{ matrix.image }}
        run: docker run --rm --volume "$PWD:/source" "$IMAGE" sh -c "pip install /source && pykueue install --image x --dry-run >/dev/null"

  versions:
    runs-on: ubuntu-latest
    outputs:
      minors: ${{ steps.policy.outputs.minors }}
    steps:
      - uses: actions/checkout@v4
      - id: policy
        name: The versions that we or the Kubernetes community support
        run: echo "minors=$(python3 tools/minors.py)" >> "$GITHUB_OUTPUT"

  e2e:
    needs: versions
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        minor: ${{ fromJSON(needs.versions.outputs.minors) }}
    env:
      MINOR: ${{ matrix.minor }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false
      - name: Start the newest patch of this version
        run: |
          go install sigs.k8s.io/kind@latest
          version=$(curl --fail --silent --location "https://dl.k8s.io/release/stable-$MINOR.txt")
          kind build node-image --type release --image node:e2e "$version"
          kind create cluster --image node:e2e --kubeconfig "$RUNNER_TEMP/kubeconfig" --wait 5m
      - name: Build the image
        run: |
          docker build --tag pykueue:e2e .
          kind load docker-image pykueue:e2e
      - run: make e2e CLUSTER="$RUNNER_TEMP/kubeconfig" IMAGE=pykueue:e2e
