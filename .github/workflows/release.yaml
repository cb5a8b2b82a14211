# Untested: this workflow has never run. It publishes under the repository that holds it.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  publish:
    needs: test
    runs-on: ubuntu-latest
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - name: Build the wheel and the chart
        run: |
          pipx run build --wheel
          helm package charts/pykueue --destination dist
      - name: Build and push the image
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}"
          for platform in linux/amd64 linux/arm64; do
            docker buildx build --platform "$platform" --tag "$image" --load .
            said=$(docker run --rm --read-only --platform "$platform" "$image" --version)
            test "$said" = "pykueue ${GITHUB_REF_NAME#v}"
          done
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx build --platform linux/amd64,linux/arm64 --tag "$image" --push .
          echo "Image: \`$image\`" > notes.md
      - run: gh release create "$GITHUB_REF_NAME" dist/* --notes-file notes.md --generate-notes --verify-tag
