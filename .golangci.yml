version: "2"

run:
  tests: true
  build-tags:
    - docker
    - integration
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    # Imports point down, as docs/architecture.md draws them. Each rule keeps a level from all the code below it.
    depguard:
      rules:
        commands:
          files:
            - "$all"
            - "!$test"
            - "!**/integration/**"
            - "!**/spillway.go"
            - "!**/internal/cli/**"
            - "!**/internal/app/**"
            - "!**/internal/console/**"
            - "!**/internal/config/**"
          deny:
            - pkg: github.com/spillway/spillway/internal/cli
              desc: imports point down
            - pkg: github.com/spillway/spillway/internal/app
              desc: imports point down
            - pkg: github.com/spillway/spillway/internal/console
              desc: imports point down
            - pkg: github.com/spillway/spillway/internal/config
              desc: imports point down
        engine:
          files:
            - "$all"
            - "!$test"
            - "!**/integration/**"
            - "!**/internal/cli/**"
            - "!**/internal/app/**"
            - "!**/internal/console/**"
            - "!**/internal/config/**"
            - "!**/processor/**"
            - "!**/internal/replay/**"
            - "!**/internal/audit/**"
            - "!**/internal/notify/**"
            - "!**/internal/store/**"
          deny:
            - pkg: github.com/spillway/spillway/processor
              desc: imports point down
            - pkg: github.com/spillway/spillway/internal/replay
              desc: imports point down
            - pkg: github.com/spillway/spillway/internal/audit
              desc: imports point down
            - pkg: github.com/spillway/spillway/internal/notify
              desc: imports point down
            - pkg: github.com/spillway/spillway/internal/store
              desc: imports point down
        stages:
          files:
            - "$all"
            - "!$test"
            - "!**/integration/**"
            - "!**/internal/cli/**"
            - "!**/internal/app/**"
            - "!**/internal/console/**"
            - "!**/internal/config/**"
            - "!**/processor/**"
            - "!**/internal/replay/**"
            - "!**/internal/audit/**"
            - "!**/internal/notify/**"
            - "!**/internal/store/**"
            - "!**/dlq/**"
            - "!**/budget/**"
            - "!**/internal/pipeline/**"
            - "!**/internal/sink/**"
            - "!**/transforms/transformtest/**"
            - "!**/internal/telemetry/metrics/**"
          deny:
            - pkg: github.com/spillway/spillway/dlq
              desc: imports point down
            - pkg: github.com/spillway/spillway/budget
              desc: imports point down
            - pkg: github.com/spillway/spillway/internal/pipeline
              desc: imports point down
            - pkg: github.com/spillway/spillway/internal/sink
              desc: imports point down
            - pkg: github.com/spillway/spillway/internal/telemetry/metrics
              desc: imports point down
        models:
          files:
            - "$all"
            - "!$test"
            - "!**/integration/**"
            - "!**/internal/cli/**"
            - "!**/internal/app/**"
            - "!**/internal/console/**"
            - "!**/internal/config/**"
            - "!**/processor/**"
            - "!**/internal/replay/**"
            - "!**/internal/audit/**"
            - "!**/internal/notify/**"
            - "!**/internal/store/**"
            - "!**/dlq/**"
            - "!**/budget/**"
            - "!**/internal/pipeline/**"
            - "!**/internal/sink/**"
            - "!**/offsets/**"
            - "!**/internal/schema/**"
            - "!**/internal/format/**"
            - "!**/transforms/transformtest/**"
            - "!**/internal/expr/**"
            - "!**/internal/lookup/**"
          deny:
            - pkg: github.com/spillway/spillway/offsets
              desc: imports point down
            - pkg: github.com/spillway/spillway/internal/schema
              desc: imports point down
            - pkg: github.com/spillway/spillway/internal/format
              desc: imports point down
        database:
          files:
            - "$all"
            - "!$test"
            - "!**/integration/**"
            - "!**/internal/cli/**"
            - "!**/internal/app/**"
            - "!**/internal/console/**"
            - "!**/internal/config/**"
            - "!**/processor/**"
            - "!**/internal/replay/**"
            - "!**/internal/audit/**"
            - "!**/internal/notify/**"
            - "!**/internal/store/**"
            - "!**/dlq/**"
            - "!**/budget/**"
            - "!**/internal/pipeline/**"
            - "!**/internal/sink/**"
            - "!**/offsets/**"
            - "!**/internal/schema/**"
            - "!**/internal/format/**"
            - "!**/internal/db/**"
            - "!**/internal/lookup/**"
            - "!**/internal/telemetry/metrics/**"
          deny:
            - pkg: github.com/spillway/spillway/internal/db
              desc: imports point down
        database-itself:
          files:
            - "**/internal/db/**"
            - "!$test"
          deny:
            - pkg: github.com/spillway/spillway/transforms
              desc: imports point down
            - pkg: github.com/spillway/spillway/internal/expr
              desc: imports point down
            - pkg: github.com/spillway/spillway/internal/lookup
              desc: imports point down
            - pkg: github.com/spillway/spillway/internal/wasm
              desc: imports point down
        drivers:
          files:
            - "$all"
            - "!$test"
            - "!**/internal/db/drivers/**"
          deny:
            - pkg: github.com/spillway/spillway/internal/db/mysql
              desc: only the list in internal/db/drivers names a database
            - pkg: github.com/spillway/spillway/internal/db/postgres
              desc: only the list in internal/db/drivers names a database
            - pkg: github.com/spillway/spillway/internal/db/sqlite
              desc: only the list in internal/db/drivers names a database
        row:
          files:
            - "**/row/**"
            - "!$test"
          deny:
            - pkg: github.com/spillway/spillway/internal
              desc: row imports nothing else of ours
            - pkg: github.com/spillway/spillway/transforms
              desc: row imports nothing else of ours
        builtin:
          files:
            - "**/transforms/builtin/**"
            - "!$test"
          # The public contract, and the libraries that exist only for one transform or two.
          list-mode: strict
          allow:
            - $gostd
            - github.com/spillway/spillway/row
            - github.com/spillway/spillway/transforms
            - github.com/spillway/spillway/internal/expr
            - github.com/spillway/spillway/internal/lookup
            - github.com/spillway/spillway/internal/wasm
            - github.com/cockroachdb/apd/v3
            - github.com/maypok86/otter/v2
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      # The default rules, less those that demand a comment on every exported name.
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,testing.TB"
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: redefines-builtin-id
        - name: superfluous-else
        - name: time-naming
        - name: unexported-return
        - name: unreachable-code
        - name: unused-parameter
        - name: var-declaration
        - name: var-naming
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
    - golines
  settings:
    golines:
      max-len: 120
      tab-len: 1
      reformat-tags: false
      chain-split-dots: false
    goimports:
      local-prefixes:
        - github.com/spillway/spillway

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
