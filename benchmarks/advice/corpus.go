package main

// A workload is a program that has one known problem, or none. Commands run in a shell, in the
// directory that testdata/prepare.sh has filled. SRC is testdata, and PORT and PEER are free ports.
type workload struct {
	name string
	// run is the program. Its twin is fixed, or if that is empty, run with the argument "fixed".
	run, fixed string
	// load drives a server, which listens on PORT. Without it, the program is a job that ends.
	load, fixedLoad string
	// peer listens on PEER, and is not observed.
	peer, fixedPeer string

	// rule is the cause, or with "|" the causes that the twin removes together. It is empty for a healthy program, which has no twin.
	rule string
	// source is the file whose lines marked "blamed", or "blamed: MARK" for "FILE MARK", the finding
	// must name one of. It is empty where the fix is a setting, and there is no line of the user's.
	source string
	// remedy is a pattern that the fix must match.
	remedy string
	// further marks the cases that were taken from public reports to try rules that had not seen them.
	further bool
}

const (
	python     = "/usr/bin/python3 $SRC/python/"
	node       = "node $SRC/node/"
	nodeServer = " node $SRC/node/server.js"
	nginx      = "$SRC/nginx.sh "
	tunedNginx = nginx + "'open_file_cache max=100; access_log access.log combined buffer=64k;"
	redis      = "redis-server --bind 127.0.0.1 --save '' --port "
	redisLoad  = "redis-benchmark -q -p $PORT "
	postgres   = "setpriv --reuid postgres --regid postgres --clear-groups postgres -D database -h 127.0.0.1 -k '' -p $PORT"
	pgbench    = "pgbench -n -S -h 127.0.0.1 -p $PORT -U postgres postgres "
	quickHTTP  = "./gocases http PEER 0"
	slowHTTP   = "./gocases http PEER 100ms"
	lines      = "./gocases lines"
)

var corpus = []workload{
	{name: "nagle-client", run: "./nagle", peer: lines, rule: "nagle", source: "c/nagle.c", remedy: "TCP_NODELAY"},
	{name: "downstream-go", run: "./gocases downstream", peer: slowHTTP, fixedPeer: quickHTTP, rule: "slow-call", source: "go/cases.go downstream", remedy: `127\.0\.0\.1:\d+`},
	{name: "downstream-node", run: node + "downstream.js", peer: slowHTTP, fixedPeer: quickHTTP, rule: "slow-call", source: "node/downstream.js", remedy: `127\.0\.0\.1:\d+`},
	{name: "downstream-python", run: python + "downstream.py", peer: slowHTTP, fixedPeer: quickHTTP, rule: "slow-call", source: "python/downstream.py", remedy: `127\.0\.0\.1:\d+`},
	{name: "redis-client", run: python + "roundtrips.py", peer: redis + "$PEER", rule: "round-trips", source: "python/roundtrips.py", remedy: "(?i)pipeline"},
	{
		name: "redis-server", run: redis + "$PORT", fixed: redis + "$PORT", rule: "round-trips", remedy: "(?i)pipeline",
		load: redisLoad + "-t incr -c 1 -n 20000", fixedLoad: redisLoad + "-t incr -c 1 -n 20000 -P 32",
	},
	{name: "wide-poll", run: python + "widepoll.py", rule: "wide-poll", source: "python/widepoll.py", remedy: "epoll"},
	{name: "sqlite-python", run: python + "commits.py", rule: "slow-call", source: "python/commits.py", remedy: "one transaction"},
	{name: "sqlite-c", run: "./sqlite", rule: "slow-call", source: "c/sqlite.c", remedy: "one transaction"},
	{name: "requests-get", run: python + "session.py", peer: quickHTTP, rule: "connection-churn", source: "python/session.py", remedy: `requests\.Session`},
	{
		name: "python-u", run: "/usr/bin/python3 -u $SRC/python/prints.py", fixed: python + "prints.py",
		rule: "small-writes", source: "python/prints.py", remedy: ` -u\b`,
	},
	{name: "gil", run: python + "gil.py", rule: "gil", source: "python/gil.py", remedy: "ProcessPoolExecutor"},
	{name: "stack-chunks", run: python + "chunks.py", rule: "map-churn", source: "python/chunks.py", remedy: "depth"},
	{name: "search-path", run: python + "searchpath.py", rule: "failing-calls", source: "python/searchpath.py", remedy: "(?i)shorten"},
	{name: "openblas", run: python + "blas.py", fixed: "env OMP_NUM_THREADS=1 " + python + "blas.py", rule: "busy-poll", remedy: "OMP_NUM_THREADS=1"},
	{name: "java-monitor", run: "java Monitor", rule: "lock-contention", source: "java/Monitor.java", remedy: "synchronized"},
	{name: "java-threads", run: "java Tasks", rule: "spawn-storm", source: "java/Tasks.java", remedy: "(?i)pool"},
	{name: "java-unbuffered", run: "java Unbuffered", rule: "small-writes", source: "java/Unbuffered.java", remedy: "BufferedOutputStream"},
	{name: "java-flushes", run: "java Flushes", load: "./gocases pipeline", rule: "small-writes", source: "java/Flushes.java", remedy: "(?i)flush (once|only)"},
	{name: "node-execsync", run: "env FAULT=exec" + nodeServer, load: "./gocases load 24 8 / 0", rule: "blocked-loop", source: "node/server.js exec", remedy: "execFile"},
	{name: "node-spawn", run: node + "large.js", load: "./gocases load 25 1 / 0", rule: "dear-fork", source: "node/large.js", remedy: "helper process"},
	{name: "node-readfile", run: "env FAULT=read" + nodeServer, load: "./gocases load 12000 8 / 0", rule: "reopen", source: "node/server.js read", remedy: "once"},
	{name: "node-log", run: "env FAULT=log" + nodeServer, load: "./gocases load 12000 8 / 0", rule: "small-writes", source: "node/server.js log", remedy: `console\.log`},
	{name: "go-transport", run: "./gocases transport", peer: quickHTTP, rule: "connection-churn", source: "go/cases.go transport", remedy: "MaxIdleConnsPerHost"},
	{name: "go-walk", run: "./gocases walk", rule: "stat-per-entry", source: "go/cases.go walk", remedy: "WalkDir"},
	{
		name: "go-quota", run: "env GOMAXPROCS=16 $SRC/quota.sh ./gocases quota", fixed: "env GOMAXPROCS=2 ./gocases quota",
		rule: "cpu-starved", remedy: "GOMAXPROCS",
	},
	{name: "rust-println", run: "./prints", rule: "small-writes", source: "rust/prints.rs", remedy: "BufWriter"},
	{name: "rust-bytes", run: "./bytes", rule: "small-reads", source: "rust/bytes.rs", remedy: "BufReader"},
	{name: "rust-handoffs", run: "./handoffs", rule: "hand-offs", source: "rust/handoffs.rs", remedy: "spawn_blocking"},
	{name: "random-ids", run: python + "ids.py", rule: "random-per-id", source: "python/ids.py", remedy: "user space"},
	{name: "uuid-file", run: "./uuid", rule: "random-per-id", source: "c/uuid.c", remedy: "user space"},
	{name: "datagrams", run: "./datagrams", rule: "batchable-io", source: "c/datagrams.c", remedy: "^[^.]*UDP_SEGMENT"},
	{name: "localtime", run: "env -u TZ ./localtime", fixed: "env TZ=:/etc/localtime ./localtime", rule: "reopen", source: "c/localtime.c", remedy: "TZ="},
	{name: "close-all", run: "./closeall", rule: "failing-calls", source: "c/closeall.c", remedy: "close_range"},
	{name: "malloc-blocks", run: "./blocks", rule: "map-churn", source: "c/blocks.c", remedy: "M_MMAP_THRESHOLD and M_TRIM_THRESHOLD"},
	{name: "musl-malloc", run: "./musl", fixed: "./glibc", rule: "lock-contention|map-churn", source: "c/musl.c", remedy: "allocator"},
	{name: "herd", run: "./herd", load: "./gocases load 1500 1 / 200us", rule: "thundering-herd", source: "c/herd.c", remedy: "EPOLLEXCLUSIVE"},
	{name: "large-arrays", run: "./arrays", rule: "map-churn", source: "c/arrays.cc", remedy: "MADV_HUGEPAGE|use it again"},
	{name: "lock-stall", run: "./janitor", load: "./gocases load 400 1 / 1ms", rule: "lock-contention", source: "c/janitor.c", remedy: "(?i)for less"},
	{name: "nginx-defaults", run: nginx + "'access_log access.log;'", fixed: tunedNginx + "'", load: "./gocases load 20000 8 /index.html 0", rule: "reopen|small-writes", remedy: "open_file_cache|buffer="},
	{name: "nginx-sendfile", run: tunedNginx + "'", fixed: tunedNginx + "sendfile on;'", load: "./gocases load 1000 4 /large.bin 0", rule: "copy-through-user", remedy: "sendfile on"},
	{
		name: "nginx-proxy", peer: quickHTTP, load: "./gocases load 4000 8 / 0", rule: "connection-churn", remedy: "keepalive",
		run:   tunedNginx + "location / { proxy_pass http://127.0.0.1:'$PEER'; }'",
		fixed: tunedNginx + `location / { proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection ""; }'`,
	},
	{name: "pgbench-connect", run: postgres, fixed: postgres, load: pgbench + "-C -t 200", fixedLoad: pgbench + "-t 200", rule: "spawn-storm", remedy: "(?i)connection pool"},
	{
		name: "redis-fsync", run: redis + "$PORT --appendonly yes --appendfsync always", fixed: redis + "$PORT --appendonly yes --appendfsync everysec",
		load: redisLoad + "-t set -c 8 -n 12000", rule: "slow-call", remedy: "everysec",
	},

	{further: true, name: "go-loadlocation", run: "./gocases zones", rule: "reopen", source: "go/cases.go zones", remedy: "LoadLocation|once"},
	{further: true, name: "cpp-endl", run: "./endl", rule: "small-writes", source: "c/endl.cc", remedy: "std::endl"},
	{further: true, name: "asyncio-sleep", run: python + "sleeps.py", load: "./gocases load 40 8 / 0", rule: "blocked-loop", source: "python/sleeps.py", remedy: `asyncio\.sleep`},
	{further: true, name: "nagle-server", run: python + "headers.py", load: "./gocases load 20 1 / 0", rule: "nagle", source: "python/headers.py", remedy: "TCP_NODELAY"},
	{further: true, name: "node-walk", run: node + "walk.js", rule: "stat-per-entry", source: "node/walk.js", remedy: "withFileTypes"},
	{further: true, name: "java-bytewise", run: "java Bytewise", rule: "small-reads", source: "java/Bytewise.java", remedy: "BufferedInputStream"},
	{further: true, name: "python-recv1", run: python + "bytewise.py", peer: lines, rule: "small-reads", source: "python/bytewise.py", remedy: "makefile|64 KiB"},
	{further: true, name: "python-select0", run: python + "spin.py", rule: "busy-poll", source: "python/spin.py", remedy: "timeout"},
	{further: true, name: "node-oscpus", run: "env FAULT=cpus" + nodeServer, load: "./gocases load 3000 8 / 0", rule: "reopen", source: "node/server.js cpus", remedy: "once|less often"},
	{further: true, name: "c-preads", run: "./symbols", rule: "small-reads", source: "c/symbols.c", remedy: "map the file"},

	{name: "pgbench-select", run: postgres, load: pgbench + "-t 6000"},
	{name: "redis-pipelined", run: redis + "$PORT", load: redisLoad + "-t get,set -n 300000 -P 32"},
	{name: "memcached", run: "memcached -u root -l 127.0.0.1 -p $PORT", load: "./gocases memcache"},
	{name: "make", run: "make -s -B -C build"},
	{name: "python-imports", run: "/usr/bin/python3 -c 'import asyncio, decimal, email.parser, http.server, json, logging, requests, unittest'"},
	{name: "http-go", run: "./gocases http PORT 0", load: "./gocases load 16000 8 / 0"},
	{name: "http-node", run: "env FAULT=none" + nodeServer, load: "./gocases load 12000 8 / 0"},
	{name: "http-java", run: "java Plain", load: "./gocases load 6000 8 / 0"},
	{name: "seldom-busy", run: "./gocases http PORT 0", load: "./gocases load 100 1 / 10ms"},
	{name: "quick-peer", run: python + "amongwork.py", peer: lines},
	{name: "git-status", run: "git --git-dir=tree.git --work-tree=tree status --short"},
	{name: "unix-datagrams", run: "./unixgrams"},
	{name: "sa-restart", run: "./restart"},
}
