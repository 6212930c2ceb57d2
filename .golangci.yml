version: "2"
run:
  tests: true
  build-tags: [mutants]
linters:
  default: standard
  enable: [copyloopvar, errorlint, exhaustive, gocritic, misspell, nilerr, revive, unconvert, unparam]
  settings:
    exhaustive:
      # A switch or a map over these names every value, so that a new one cannot be forgotten.
      check: [switch, mapliteral]
      default-signifies-exhaustive: false
      ignore-types: '^(reflect|syscall|io/fs|time|go/.*|github\.com/(tidwall|hanwen|cockroachdb)/.*|.*/blockstore(/.*)?)\.|histories\.(Status|Naming)$|workload\.Faults$'
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
