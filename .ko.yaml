# The container image: see docs/install.md. Its base is ko's default, which has CA certificates and no shell.
defaultPlatforms: [linux/amd64, linux/arm64]
defaultLdflags: [-s, -w]
builds:
  - id: tenure
    main: ./cmd/tenure
    # The tag leaves out the embedded Temporal server and its Web UI.
    flags: [-tags=slim]
    ldflags:
      - -s -w
      - -X github.com/tenure/tenure/internal/cli.version={{index .Env "VERSION"}}
