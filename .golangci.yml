version: "2"

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - unconvert
  settings:
    # Each folder of internal/ may import only those before it. docs/architecture.md draws the order.
    depguard:
      rules:
        base:
          files: ["**/internal/base/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/ringtoll/ringtoll/internal/}]
          allow:
            - github.com/ringtoll/ringtoll/internal/base
        linux:
          files: ["**/internal/linux/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/ringtoll/ringtoll/internal/}]
          allow:
            - github.com/ringtoll/ringtoll/internal/base
            - github.com/ringtoll/ringtoll/internal/linux
        profile:
          files: ["**/internal/profile/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/ringtoll/ringtoll/internal/}]
          allow:
            - github.com/ringtoll/ringtoll/internal/base
            - github.com/ringtoll/ringtoll/internal/linux
            - github.com/ringtoll/ringtoll/internal/profile
        stacks:
          files: ["**/internal/stacks/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/ringtoll/ringtoll/internal/}]
          allow:
            - github.com/ringtoll/ringtoll/internal/base
            - github.com/ringtoll/ringtoll/internal/linux
            - github.com/ringtoll/ringtoll/internal/profile
            - github.com/ringtoll/ringtoll/internal/stacks
        observe:
          files: ["**/internal/observe/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/ringtoll/ringtoll/internal/}]
          allow:
            - github.com/ringtoll/ringtoll/internal/base
            - github.com/ringtoll/ringtoll/internal/linux
            - github.com/ringtoll/ringtoll/internal/profile
            - github.com/ringtoll/ringtoll/internal/stacks
            - github.com/ringtoll/ringtoll/internal/observe
        record:
          files: ["**/internal/record/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/ringtoll/ringtoll/internal/}]
          allow:
            - github.com/ringtoll/ringtoll/internal/base
            - github.com/ringtoll/ringtoll/internal/linux
            - github.com/ringtoll/ringtoll/internal/profile
            - github.com/ringtoll/ringtoll/internal/stacks
            - github.com/ringtoll/ringtoll/internal/observe
            - github.com/ringtoll/ringtoll/internal/record
        machine:
          files: ["**/internal/machine/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/ringtoll/ringtoll/internal/}]
          allow:
            - github.com/ringtoll/ringtoll/internal/base
            - github.com/ringtoll/ringtoll/internal/linux
            - github.com/ringtoll/ringtoll/internal/profile
            - github.com/ringtoll/ringtoll/internal/stacks
            - github.com/ringtoll/ringtoll/internal/observe
            - github.com/ringtoll/ringtoll/internal/record
            - github.com/ringtoll/ringtoll/internal/machine
        report:
          files: ["**/internal/report/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/ringtoll/ringtoll/internal/}]
          allow:
            - github.com/ringtoll/ringtoll/internal/base
            - github.com/ringtoll/ringtoll/internal/linux
            - github.com/ringtoll/ringtoll/internal/profile
            - github.com/ringtoll/ringtoll/internal/machine
            - github.com/ringtoll/ringtoll/internal/report
        why:
          files: ["**/internal/why/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/ringtoll/ringtoll/internal/}]
          allow:
            - github.com/ringtoll/ringtoll/internal/base
            - github.com/ringtoll/ringtoll/internal/linux
            - github.com/ringtoll/ringtoll/internal/profile
            - github.com/ringtoll/ringtoll/internal/stacks
            - github.com/ringtoll/ringtoll/internal/observe
            - github.com/ringtoll/ringtoll/internal/record
            - github.com/ringtoll/ringtoll/internal/machine
            - github.com/ringtoll/ringtoll/internal/report
            - github.com/ringtoll/ringtoll/internal/why
        seccomp:
          files: ["**/internal/seccomp/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/ringtoll/ringtoll/internal/}]
          allow:
            - github.com/ringtoll/ringtoll/internal/base
            - github.com/ringtoll/ringtoll/internal/linux
            - github.com/ringtoll/ringtoll/internal/profile
            - github.com/ringtoll/ringtoll/internal/stacks
            - github.com/ringtoll/ringtoll/internal/observe
            - github.com/ringtoll/ringtoll/internal/record
            - github.com/ringtoll/ringtoll/internal/machine
            - github.com/ringtoll/ringtoll/internal/report
            - github.com/ringtoll/ringtoll/internal/seccomp
            - github.com/ringtoll/ringtoll/internal/testenv
        public:
          files: ["**/batch/**", "**/datagram/**", "**/hot/**", "**/mapped/**", "**/uring/**", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/sys, github.com/ringtoll/ringtoll/hot]
        xdp:
          files: ["**/xdp/**", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/sys, github.com/cilium/ebpf, github.com/ringtoll/ringtoll/hot]
    errcheck:
      exclude-functions:
        # Closing what was only read, or is being thrown away, has no error worth acting on.
        - golang.org/x/sys/unix.Close
        - golang.org/x/sys/unix.Munmap
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
