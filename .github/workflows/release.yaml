name: Release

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
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache: false
      - name: Check that the release was prepared
        run: |
          test -d "internal/testing/releases/testdata/$GITHUB_REF_NAME"
          grep -Fx "version: ${GITHUB_REF_NAME#v}" deploy/chart/Chart.yaml
      # This logs in to the repository's package registry, and sets KO_DOCKER_REPO to it.
      - uses: ko-build/setup-ko@v0.9
        with:
          version: v0.18.1
      - name: Push the image
        run: make image VERSION="$GITHUB_REF_NAME"
      - name: Draft the release with its archives
        uses: goreleaser/goreleaser-action@v6
        with:
          version: v2.11.2
          args: release --clean --timeout 90m
        env:
          GITHUB_TOKEN: ${{ github.token }}
