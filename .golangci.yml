version: "2"
linters:
  default: standard
  enable:
    [bodyclose, copyloopvar, errorlint, lll, misspell, nilerr, nolintlint, revive, unconvert, usestdlibvars, wastedassign]
  settings:
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: indent-error-flow
        - name: var-naming
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
