# The release archives: see docs/install.md. The container image is in .ko.yaml.
version: 2
project_name: tenure

builds:
  - main: ./cmd/tenure
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    # The tag lets the embedded server start workers as subprocesses.
    tags: [computeprovider_subprocess]
    ldflags: ["-s -w -X github.com/tenure/tenure/internal/cli.version=v{{.Version}}"]
    mod_timestamp: "{{.CommitTimestamp}}"

archives:
  - name_template: tenure_v{{.Version}}_{{.Os}}_{{.Arch}}
    builds_info: &owner {owner: root, group: root}
    files:
      - {src: LICENSE, info: *owner}
      - {src: README.md, info: *owner}
      - {src: CHANGELOG.md, info: *owner}

checksum:
  name_template: tenure_v{{.Version}}_checksums.txt

# CHANGELOG.md is written by hand.
changelog:
  disable: true

release:
  github: {owner: tenure, name: tenure}
  draft: true
  header: The changes and the upgrade steps are in CHANGELOG.md, which each archive has.
