version: "2"
run:
  tests: true
  build-tags: [mutants]
linters:
  default: standard
  enable: [copyloopvar, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
