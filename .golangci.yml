version: "2"

run:
  timeout: 15m
  build-tags: [computeprovider_subprocess, cluster, temporalcli, prometheus, benchmark, chaos, record, contract, typescript, browser, guards, production]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - gocyclo
    - misspell
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    gocyclo:
      min-complexity: 22
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint:
      require-explanation: true
      require-specific: true
    errcheck:
      # A failed write to a terminal has nowhere to be reported.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    testifylint:
      disable: [float-compare]
    depguard:
      # Imports run one way: each layer lists the layers that it may use. In lax
      # mode the longest matching prefix wins, so the allowed ones beat the ban.
      rules:
        plumbing:
          files: ["**/internal/words/*.go", "**/internal/sleep/*.go", "**/internal/errchain/*.go", "**/internal/httpurl/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        terminal:
          files: ["**/internal/terminal/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/text/width]
        text:
          files: ["**/internal/input/*.go", "**/internal/promql/*.go", "**/internal/protocol/*.go", "**/internal/visibility/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/internal/input
            - github.com/tenure/tenure/internal/words
          deny:
            - {pkg: github.com/tenure/tenure, desc: the packages for text may use only input and words}
            - {pkg: go.temporal.io, desc: they know no Temporal types}
            - {pkg: os, desc: they do no I/O}
            - {pkg: net, desc: they do no I/O}
        buildid:
          files: ["**/internal/buildid/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/internal/input
            - github.com/tenure/tenure/internal/protocol
          deny:
            - {pkg: github.com/tenure/tenure, desc: buildid lies below api}
            - {pkg: go.temporal.io, desc: buildid knows no Temporal types}
            - {pkg: os, desc: buildid does no I/O}
            - {pkg: net, desc: buildid does no I/O}
        api:
          files: ["**/api/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/internal/input
            - github.com/tenure/tenure/internal/promql
            - github.com/tenure/tenure/internal/visibility
            - github.com/tenure/tenure/internal/words
            - github.com/tenure/tenure/internal/buildid
            - github.com/tenure/tenure/internal/protocol
            - github.com/tenure/tenure/internal/errchain
          deny:
            - {pkg: github.com/tenure/tenure, desc: api may use only buildid and the packages for text}
            - {pkg: go.temporal.io, desc: api knows no Temporal types}
            - {pkg: os, desc: api does no I/O}
            - {pkg: net, desc: api does no I/O}
        # The planner is pure, and its packages are layers too.
        pure:
          files: ["**/internal/plan/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: go.temporal.io, desc: the planner knows no SDK types}
            - {pkg: os, desc: the planner does no I/O}
            - {pkg: net, desc: the planner does no I/O}
            - {pkg: math/rand, desc: the planner is pure}
        wire:
          files: ["**/internal/plan/wire/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/api
            - github.com/tenure/tenure/internal/protocol
          deny:
            - {pkg: github.com/tenure/tenure, desc: "what a replay runs depends on no policy"}
        values:
          files: ["**/internal/plan/wait/*.go", "**/internal/plan/openwork/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/api
            - github.com/tenure/tenure/internal/plan/wire
            - github.com/tenure/tenure/internal/plan/wait
          deny:
            - {pkg: github.com/tenure/tenure, desc: "waits and proofs may use only api and wire"}
        report:
          files: ["**/internal/plan/report/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/api
            - github.com/tenure/tenure/internal/protocol
            - github.com/tenure/tenure/internal/words
            - github.com/tenure/tenure/internal/plan/wire
            - github.com/tenure/tenure/internal/plan/wait
          deny:
            - {pkg: github.com/tenure/tenure, desc: "report knows values, and no machine"}
        shared:
          files: ["**/internal/plan/effects/*.go", "**/internal/plan/readiness/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/api
            - github.com/tenure/tenure/internal/protocol
            - github.com/tenure/tenure/internal/plan/wire
            - github.com/tenure/tenure/internal/plan/wait
            - github.com/tenure/tenure/internal/plan/openwork
            - github.com/tenure/tenure/internal/plan/report
          deny:
            - {pkg: github.com/tenure/tenure, desc: "what the machines share knows none of them"}
        machines:
          files: ["**/internal/plan/routing/*.go", "**/internal/plan/rollout/*.go", "**/internal/plan/version/*.go", "**/internal/plan/health/*.go", "**/internal/plan/checks/*.go", "**/internal/plan/replays/*.go", "**/internal/plan/rescue/*.go", "**/internal/plan/deletion/*.go", "**/internal/plan/builds/*.go", "**/internal/plan/probe/*.go", "**/internal/plan/serving/*.go", "**/internal/plan/notify/*.go", "**/internal/plan/sweep/*.go", "**/internal/plan/capacity/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/api
            - github.com/tenure/tenure/internal/protocol
            - github.com/tenure/tenure/internal/buildid
            - github.com/tenure/tenure/internal/promql
            - github.com/tenure/tenure/internal/plan/wire
            - github.com/tenure/tenure/internal/plan/wait
            - github.com/tenure/tenure/internal/plan/openwork
            - github.com/tenure/tenure/internal/plan/report
            - github.com/tenure/tenure/internal/plan/effects
            - github.com/tenure/tenure/internal/plan/readiness
            - github.com/tenure/tenure/internal/plan/capacity
          deny:
            - {pkg: github.com/tenure/tenure, desc: "no machine imports another: plan passes on what one needs from another"}
        plan:
          files: ["**/internal/plan/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/api
            - github.com/tenure/tenure/internal/protocol
            - github.com/tenure/tenure/internal/buildid
            - github.com/tenure/tenure/internal/plan
          deny:
            - {pkg: github.com/tenure/tenure, desc: "plan may use only api, buildid, protocol and the packages below it"}
        watch:
          files: ["**/internal/watch/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/internal/plan/wire
            - github.com/tenure/tenure/internal/protocol
            - github.com/tenure/tenure/internal/sleep
          deny:
            - {pkg: github.com/tenure/tenure, desc: "the watcher decides nothing, and so knows no machine"}
            - {pkg: go.temporal.io, desc: the watcher reads through its sources}
        survey:
          files: ["**/internal/survey/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/api
            - github.com/tenure/tenure/internal/plan/wire
            - github.com/tenure/tenure/internal/visibility
            - github.com/tenure/tenure/internal/words
          deny:
            - {pkg: github.com/tenure/tenure, desc: "a survey gives no verdict, and so knows no machine"}
            - {pkg: go.temporal.io, desc: a survey reads through its source}
        replay:
          files: ["**/internal/replay/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/api
            - github.com/tenure/tenure/activities/provider$
            - github.com/tenure/tenure/internal/visibility
            - github.com/tenure/tenure/internal/words
            - github.com/tenure/tenure/internal/sleep
            - github.com/tenure/tenure/internal/errchain
          deny:
            - {pkg: github.com/tenure/tenure, desc: "a replay knows no machine and no provider"}
            - {pkg: go.temporal.io/sdk/client, desc: "a replay only reads, through its source"}
            - {pkg: log, desc: "histories are users' data, and are never logged"}
        provider:
          files: ["**/activities/provider/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/api
            - github.com/tenure/tenure/activities/internal/described
            - github.com/tenure/tenure/activities/provider
            - github.com/tenure/tenure/internal/replay/local
            - github.com/tenure/tenure/internal/input
            - github.com/tenure/tenure/internal/buildid
            - github.com/tenure/tenure/internal/protocol
            - github.com/tenure/tenure/internal/words
            - github.com/tenure/tenure/internal/sleep
            - github.com/tenure/tenure/internal/errchain
          deny:
            - {pkg: github.com/tenure/tenure, desc: "a provider may use only api, buildid, protocol, input, replay/local, the plumbing and the provider interfaces"}
        activities:
          files: ["**/activities/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/api
            - github.com/tenure/tenure/internal/plan
            - github.com/tenure/tenure/activities/internal/described
            - github.com/tenure/tenure/activities/provider$
            - github.com/tenure/tenure/activities/provider/secrets
            - github.com/tenure/tenure/internal/visibility
            - github.com/tenure/tenure/internal/protocol
            - github.com/tenure/tenure/internal/words
            - github.com/tenure/tenure/internal/sleep
            - github.com/tenure/tenure/internal/errchain
            - github.com/tenure/tenure/internal/httpurl
            - github.com/tenure/tenure/internal/terminal
            - github.com/tenure/tenure/internal/watch
            - github.com/tenure/tenure/internal/survey
            - github.com/tenure/tenure/internal/replay$
          deny:
            - {pkg: github.com/tenure/tenure, desc: "activities may use only api, plan, watch, survey, replay, protocol, visibility, the plumbing and the provider interfaces"}
        workflows:
          files: ["**/workflows/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/api
            - github.com/tenure/tenure/internal/plan
            - github.com/tenure/tenure/internal/protocol
            - github.com/tenure/tenure/internal/words
          deny:
            - {pkg: github.com/tenure/tenure, desc: "workflows may use only api, plan, protocol and words"}
        starter:
          files: ["**/starter/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/api
            - github.com/tenure/tenure/internal/protocol
            - github.com/tenure/tenure/internal/words
            - github.com/tenure/tenure/internal/sleep
            - github.com/tenure/tenure/internal/errchain
          deny:
            - {pkg: github.com/tenure/tenure, desc: "starter may use only api, protocol and the plumbing"}
        worker:
          files: ["${base-path}/worker/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/api
            - github.com/tenure/tenure/internal/plan
            - github.com/tenure/tenure/activities$
            - github.com/tenure/tenure/activities/provider$
            - github.com/tenure/tenure/activities/provider/secrets
            - github.com/tenure/tenure/workflows
            - github.com/tenure/tenure/internal/watch
            - github.com/tenure/tenure/starter
            - github.com/tenure/tenure/internal/sleep
            - github.com/tenure/tenure/internal/errchain
            - github.com/tenure/tenure/internal/httpurl
            - github.com/tenure/tenure/internal/protocol
          deny:
            - {pkg: github.com/tenure/tenure, desc: worker links no provider and nothing above it}
        operator:
          files: ["**/internal/operator/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/api
            - github.com/tenure/tenure/starter
            - github.com/tenure/tenure/activities/provider$
            - github.com/tenure/tenure/activities/provider/kubernetes
            - github.com/tenure/tenure/internal/protocol
            - github.com/tenure/tenure/internal/errchain
            - github.com/tenure/tenure/internal/sleep
            - github.com/tenure/tenure/internal/terminal
            - github.com/tenure/tenure/internal/words
          deny:
            - {pkg: github.com/tenure/tenure, desc: "the controller is a client of starter, and decides nothing"}
            - {pkg: go.temporal.io, desc: the controller reaches Temporal only through starter}
        dashboard:
          files: ["**/internal/dashboard/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenure/tenure/api
            - github.com/tenure/tenure/starter
            - github.com/tenure/tenure/internal/protocol
            - github.com/tenure/tenure/internal/visibility
            - github.com/tenure/tenure/internal/errchain
            - github.com/tenure/tenure/internal/words
          deny:
            - {pkg: github.com/tenure/tenure, desc: "the dashboard is a client of starter, and decides nothing"}
            - {pkg: go.temporal.io, desc: the dashboard reaches Temporal only through starter}
        controller-runtime:
          files: ["$all", "!**/internal/operator/*.go"]
          list-mode: lax
          deny:
            - {pkg: sigs.k8s.io/controller-runtime, desc: "only internal/operator links it, so that no embedder does"}
        devserver:
          files: ["**/internal/devserver/*.go", "**/internal/demo/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/tenure/tenure/internal/cli, desc: only main may use the CLI}
        testing:
          files: ["$all", "!$test", "!**/internal/testing/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/tenure/tenure/internal/testing, desc: no binary links a fake or a rig}
        schemagen:
          files: ["$all", "!**/internal/schemagen/*.go"]
          list-mode: lax
          deny:
            - {pkg: github.com/google/jsonschema-go, desc: "the schema is generated ahead of time, so no binary links its library"}
        server:
          files: ["$all", "!**/internal/devserver/*.go"]
          list-mode: lax
          deny:
            - {pkg: go.temporal.io/server, desc: only internal/devserver links the Temporal server}
            - {pkg: github.com/temporalio/ui-server, desc: only internal/devserver links the Web UI}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tenure/tenure]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
