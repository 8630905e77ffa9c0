module github.com/ringtoll/ringtoll/benchmarks/packages

go 1.26.0

require (
	github.com/puzpuzpuz/xsync/v4 v4.5.1
	github.com/ringtoll/ringtoll v0.0.0
	go.uber.org/zap v1.28.0
	golang.org/x/net v0.65.0
	golang.org/x/sys v0.51.0
)

require (
	github.com/cilium/ebpf v0.22.0 // indirect
	go.uber.org/multierr v1.10.0 // indirect
)

replace github.com/ringtoll/ringtoll => ../..
