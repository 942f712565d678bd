version: "2"

run:
  build-tags: [integration, pebblegozstd]

linters:
  default: standard
  enable:
    - bodyclose
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check]
        - name: package-comments
  exclusions:
    presets:
      - std-error-handling # Close, Flush, Print and the like

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
