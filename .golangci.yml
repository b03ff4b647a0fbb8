version: "2"
run:
  build-tags: [kafka]
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose # an open response body leaks a connection
    - errorlint # a cause that is not wrapped is lost to errors.Is
    - gochecknoinits # main does the wiring
    - misspell
    - unconvert
  exclusions:
    presets: [std-error-handling] # Close and printing
