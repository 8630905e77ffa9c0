package advise

// The public packages, as remedies name them.
const packages = "github.com/ringtoll/ringtoll/"

const (
	redisServer = `^(redis|valkey|keydb)`
	golang      = "go"
	cFamily     = "c|c++"
)

// remedies says what to do about each topic that the rules report. The first entry whose patterns
// all match the evidence is taken, so the most specific come first and the last has none.
var remedies = map[string][]remedy{
	"small-writes": {
		{programs: `^nginx`, fix: "Buffer the log: `access_log PATH combined buffer=64k flush=1s;`."},
		{frames: `std::(endl|flush)|ostream.*::flush`, fix: "Write '\\n' instead of std::endl, which also flushes, and flush once at the end."},
		{language: "python", frames: `logging/`, fix: "Raise the log's level, or put a logging.handlers.MemoryHandler before the handler, which flushes each record."},
		{language: "python", fix: "Let Python buffer: drop -u, PYTHONUNBUFFERED, flush=True and buffering=0, or wrap the file in io.BufferedWriter."},
		{language: "java", frames: `logback|log4j|java\.util\.logging`, fix: "Raise the log's level, or set immediateFlush=false on its appender."},
		{language: "java", fix: "Wrap the stream in a BufferedOutputStream or a BufferedWriter, with no flush for each record. System.out flushes each line."},
		{language: "javascript", fix: "Collect the pieces and write them together: console.log and writeSync make a call each time. " +
			"If this is a log, raise its level or use a logger that buffers, such as pino with sync: false."},
		{language: golang, fix: "Write through a bufio.Writer, or through batch.NewWriter (" + packages + "batch) when goroutines share it. " +
			"If this is a log, raise its level."},
		{language: cFamily, fix: "Collect the pieces in a buffer (fwrite after setvbuf, with no fflush or std::endl for each), or hand up to " +
			"1,024 to one writev. If this is a log, raise its level."},
		{language: "rust", fix: "Wrap the writer in std::io::BufWriter, and writeln! to that: println! flushes each line. If this is a log, raise its level."},
		{
			fix:   "Collect the pieces in a buffer, or hand them to one writev. If this is a log, raise its level.",
			catch: "A crash loses what is still buffered, and a reader sees it later: flush before you exit or wait for a reply.",
		},
	},
	"small-writes/replies": {
		{frames: `io\.netty`, fix: "Flush once for all the replies to one read: add a FlushConsolidationHandler, or flush only in channelReadComplete."},
		{language: "java", fix: "Write replies to a BufferedOutputStream, and flush only when no request is left to read."},
		{language: "javascript", fix: "Join a reply's pieces into one write, or put them between socket.cork() and uncork()."},
		{language: golang, fix: "Write replies to a bufio.Writer, and flush only when no request is left to read."},
		{
			fix:   "Collect the pieces of the replies in a buffer, and flush only when no request is left to read.",
			catch: "A reply that stays in the buffer while you wait for the next request hangs its client.",
		},
	},
	"small-reads": {
		{language: "python", objects: `->`, fix: "Read through socket.makefile('rb'), which buffers, and take lines or pieces from that."},
		{language: "python", fix: "Open the file without buffering=0, or wrap it in io.BufferedReader, and read from that instead of os.read."},
		{language: "java", fix: "Wrap the stream in a BufferedInputStream or a BufferedReader."},
		{language: "javascript", fix: "Read 64 KiB at a time, or use fs.createReadStream, and take the pieces from there."},
		{language: golang, fix: "Read through a bufio.Reader or a bufio.Scanner."},
		{language: cFamily, fix: "Read 64 KiB at a time into a buffer, or use fread or getline, and take the pieces from there."},
		{language: "rust", fix: "Wrap the reader in std::io::BufReader."},
		{programs: `^(ba|da)?sh$`, fix: "The shell's `read` takes a byte at a time from a pipe: use mapfile, or let awk do the loop."},
		{
			fix:   "Read 64 KiB at a time into a buffer, and take the pieces from there.",
			catch: "A buffer reads ahead, so whatever else uses the descriptor, such as a child process, misses those bytes.",
		},
	},
	"small-reads/offsets": {
		{language: golang, fix: "Read whole blocks and keep them, or map the file with mapped.Open (" + packages + "mapped)."},
		{
			fix:   "Read whole blocks and keep them, or map the file.",
			catch: "A kept block misses later writes, and a plain mapping raises SIGBUS when the file shrinks.",
		},
	},
	"copy-through-user": {
		{programs: `^nginx`, fix: "Set `sendfile on;`, so that files go to the socket within the kernel.", catch: "It does not apply under gzip, or under TLS without kTLS."},
		{programs: `^(apache2|httpd)`, fix: "Set `EnableSendfile On`, so that files go to the socket within the kernel."},
		{language: "python", fix: "If the data is unchanged, use shutil.copyfile between files, and socket.sendfile or os.sendfile to a socket."},
		{language: "java", fix: "If the data is unchanged, use FileChannel.transferTo or Files.copy, which leave it in the kernel."},
		{language: "javascript", fix: "If the data is unchanged, use fs.copyFile between files. Node has no sendfile: let a proxy in front serve large files."},
		{language: golang, fix: "If the data is unchanged, call io.Copy on the bare *os.File or *net.TCPConn: it uses copy_file_range, " +
			"sendfile or splice, unless a wrapper hides the type."},
		{language: "rust", fix: "If the data is unchanged, call std::io::copy on the bare File or TcpStream: it uses copy_file_range, sendfile or splice."},
		{
			fix: "If the data is unchanged, leave it in the kernel: copy_file_range between files, sendfile from a file, " +
				"splice through a pipe between sockets.",
			catch: "Contents are never read, so check that nothing changes or inspects them on the way, as TLS or a checksum would.",
		},
	},
	"batchable-io/segments": {
		{language: golang, fix: "Send them through package datagram (" + packages + "datagram), which uses UDP_SEGMENT (GSO) for equal " +
			"datagrams to one peer, and otherwise sendmmsg. That alone saves only ~SUBJECT a datagram on this machine."},
		{
			fix: "If they are of one size and for one peer, set UDP_SEGMENT (GSO) and send up to 64 as one. " +
				"Otherwise use sendmmsg, which saves only ~SUBJECT a datagram on this machine.",
			catch: "A datagram waits for its batch to fill, and the batch leaves as one burst. Only the last may be shorter.",
		},
	},
	"batchable-io/datagram": {
		{language: golang, fix: "Move many datagrams a call with package datagram (" + packages + "datagram), which uses recvmmsg, sendmmsg, GRO and GSO."},
		{
			fix:   "Move up to 1,024 datagrams a call with recvmmsg and sendmmsg. UDP_GRO also joins those of one sender.",
			catch: "A datagram waits for its batch to fill, and a batch can be sent in part.",
		},
	},
	"batchable-io/block": {
		{language: golang, fix: "Queue them on a uring.Ring (" + packages + "uring) and submit many at once, or none with " +
			"uring.SQPoll. For reads, mapped.Open needs no call at all."},
		{
			fix: "Adjacent blocks fit one preadv or pwritev. Queue others on an io_uring, and submit many at once.",
			catch: "No call may need the result of the one before. Docker's and containerd's default profiles block io_uring, " +
				"and its operations bypass seccomp rules.",
		},
	},
	"reopen": {
		{programs: `^nginx`, fix: "Set `open_file_cache max=1000 inactive=20s;`.", catch: "A changed file is noticed only after open_file_cache_valid, by default 60 s."},
		{frames: `time\.LoadLocation`, fix: "Call time.LoadLocation once for each zone and keep the *Location: it reads the file each time."},
		{objects: `^/etc/(hosts|resolv\.conf|nsswitch\.conf|passwd|group)$`, fix: "libc reads this for each lookup of a name: look it up once and keep the answer for a while."},
		{language: "python", fix: "Read and parse it once and keep the result, at import or with functools.cache."},
		{language: "java", fix: "Read and parse it once and keep the result, in a static final field or a cache."},
		{language: "javascript", fix: "Read it once, at the start, and keep the result. fs.watch tells when to read it again."},
		{language: golang, fix: "Read and parse it once (sync.OnceValues) and keep the result. If it is large, keep it open, or map it with " +
			"mapped.Open (" + packages + "mapped)."},
		{language: "rust", fix: "Read and parse it once (std::sync::OnceLock) and keep the result. If it is large, keep it open or map it."},
		{
			fix:   "Read and parse it once and keep the result. If it is large, keep it open or map it.",
			catch: "You no longer see edits, or replacement by rename, until you reload.",
		},
	},
	"reopen/lookup": {
		{
			objects: `^/etc/localtime$`, fix: "Set TZ=:/etc/localtime in the environment. With TZ unset, glibc checks the file for each localtime or mktime.",
			catch: "A change of the machine's time zone then needs a restart.",
		},
		{programs: `^nginx`, fix: "Set `open_file_cache max=1000 inactive=20s;`."},
		{fix: "Look once and keep the answer. To follow changes, look again on a timer or use inotify.", catch: "A kept answer is stale until you look again."},
	},
	"reopen/kernel": {
		{frames: `uv_cpu_info|node:os`, fix: "Call os.cpus() and the like once, or on a timer: each call reads the kernel's files anew.", catch: "A kept answer is stale until you look again."},
		{
			fix:   "Read it less often, or keep it open and pread from offset 0 for a fresh value.",
			catch: "The kernel still builds the text for each read, so keeping it open saves only part of this.",
		},
	},
	"reopen/keep-open": {
		{fix: "Open it once and keep it open.", catch: "An open descriptor stays with the old file after a rename: reopen it when a log is rotated."},
	},
	"stat-per-entry": {
		{language: golang, fix: "If only the type is needed, take it from the listing: filepath.WalkDir or os.ReadDir, with DirEntry.Type."},
		{language: "python", fix: "If only the type is needed, take it from the listing: os.scandir, with DirEntry.is_dir and is_file."},
		{language: "javascript", fix: "If only the type is needed, take it from the listing: readdir with { withFileTypes: true }."},
		{language: "java", fix: "Walk with Files.walkFileTree or Files.find, and use the attributes that they hand over instead of asking again."},
		{language: "rust", fix: "If only the type is needed, take it from the listing: DirEntry::file_type."},
		{
			fix:   "If only the type is needed, take it from the listing: readdir's d_type.",
			catch: "Sizes and times still need the call, and so do a link's target and the file systems that give no type.",
		},
	},
	"random-per-id": {
		{language: "python", fix: "Draw in user space: take 4 KiB from os.urandom at a time and cut ids from it, or use random.getrandbits where they need not be secret."},
		{language: "java", fix: "Draw in user space: SecureRandom.getInstance(\"DRBG\"), or ThreadLocalRandom where ids need not be secret."},
		{language: golang, fix: "Draw in user space: a math/rand/v2 ChaCha8 that is seeded once from crypto/rand."},
		{language: "rust", fix: "Draw in user space: rand::rng(), or the uuid crate's fast-rng feature."},
		{
			fix:   "Draw in user space: seed a cryptographic generator once, or take 4 KiB from getrandom at a time and cut ids from it.",
			catch: "Never use the same bytes twice. A forked child, or a restored snapshot, must seed anew or it repeats its parent's ids.",
		},
	},
	"failing-calls": {
		{fix: "Find out why it fails, and stop repeating the call once it has.", catch: "If the cause can pass, you still have to try again now and then."},
	},
	"failing-calls/path": {
		{frames: `importlib`, fix: "Shorten sys.path (PYTHONPATH, .pth files), and do not retry an import that has failed."},
		{
			fix:   "Shorten the search path, or list each directory once and look names up in that index. If the path is wrong, correct it.",
			catch: "A remembered answer misses a file that appears later: let it expire, or use inotify.",
		},
	},
	"failing-calls/peer": {{
		fix:   "Check that the peer is up and that its address is right, and back off between attempts.",
		catch: "Backing off delays the first success after the peer returns: cap the delay, and add jitter.",
	}},
	"failing-calls/every-descriptor": {
		{language: "python", fix: "Close them all at once with os.closerange, which uses close_range, or lower the limit with ulimit -n."},
		{
			fix:   "Close them all at once with close_range(3, ~0U, 0) or closefrom. Until then, lower the limit with ulimit -n.",
			catch: "close_range needs Linux 5.9, and a seccomp profile that allows it: fall back on listing /proc/self/fd.",
		},
	},
	"busy-poll": append([]remedy{
		{
			frames: `openblas|blas_thread_server`, fix: "OpenBLAS's workers spin between calls: set OMP_NUM_THREADS=1 (or OPENBLAS_NUM_THREADS=1).",
			catch: "Large matrices then use one CPU.",
		},
		{frames: `libgomp|libomp|libiomp`, fix: "OpenMP's workers spin between regions: set OMP_WAIT_POLICY=passive, or OMP_NUM_THREADS=1."},
	}, blockInstead("Waking takes microseconds longer than spinning. A thread that cannot afford that should spin on memory, "+
		"on a core of its own, with no call in the loop.")...),
	"timer-wakeups": blockInstead("Whatever the loop checks must then wake it. A timerfd with the same period only doubles the calls, " +
		"and a loop that paces real work needs its sleeps."),
	"wide-poll": {
		{language: "python", fix: "Use epoll, which keeps the list in the kernel: selectors.DefaultSelector, or select.epoll."},
		{fix: "Use epoll, which keeps the list in the kernel and returns only what is ready.", catch: "Each change to the list then takes a call, and plain files cannot be on it."},
	},
	"thundering-herd": {
		{programs: `^nginx`, fix: "Add `reuseport` to the `listen` directive, or set `accept_mutex on;`."},
		{
			fix:   "Add the listener to each epoll with EPOLLEXCLUSIVE, or give each worker its own with SO_REUSEPORT.",
			catch: "EPOLLEXCLUSIVE favours the first workers, and with SO_REUSEPORT a connection waits for its worker even while others are free.",
		},
	},
	"hand-offs": {
		{language: "rust", fix: "Hand over many items at once. With tokio::fs, each operation is a hand-off: do them all in one spawn_blocking."},
		{language: "javascript", fix: "Each asynchronous fs call goes to a thread and back: use fewer and larger ones, or the Sync calls in a worker or a script."},
		{language: "python", fix: "Hand over many items at once: give the executor or the queue lists, or do such small tasks in the calling thread."},
		{language: "java", fix: "Hand over many items at once: submit lists and take them with drainTo, or do such small tasks in the calling thread."},
		{fix: "Hand over many items at once, or do such small tasks in the calling thread.", catch: "The first item of a batch waits for the last."},
	},
	"stuck/lock": {{
		fix:   "This may be a deadlock. While it lasts, `ringtoll why -p SUBJECT` names the holder and any cycle. Take locks in one order everywhere.",
		catch: "A holder that is only slow looks the same, so keep the output of `why` before you restart.",
	}},
	"stuck/peer": {{
		fix:   "While it lasts, `ringtoll why -p SUBJECT` follows the wait to the other end. Set a timeout, so that a dead peer cannot use up the threads.",
		catch: "A request that is meant to wait, such as a long poll, is no fault.",
	}},
	"lock-contention": {
		{
			// A mutex of the user's is entered through a function that has a name.
			frames: `(malloc|free|alloc_slot) .*(musl|libc\.so$)|\A(` + inStrippedMusl + `.*\n)+\z`,
			fix:    "musl's malloc has one lock for all threads: link another allocator, such as mimalloc or jemalloc.",
			catch:  "Those keep more memory for each thread.",
		},
		{frames: `^(__libc_|_int_)?(malloc|free)\b`, fix: "The lock is malloc's: allocate less, or link an allocator with a cache for each thread, such as mimalloc or jemalloc."},
		{language: "java", fix: "Hold the lock for less: move I/O and computing out of the synchronized block, or use ConcurrentHashMap or LongAdder."},
		{language: cFamily, fix: "Hold the mutex for less, with no I/O or long work under it, give each thread its own part of the data, or use an atomic for a counter."},
		{language: "rust", fix: "Hold the lock for less: drop the guard sooner, shard what it guards, or use std::sync::atomic for a counter."},
		{
			fix:   "Hold the lock for less, with no I/O or long work under it, or split what it guards so that each thread has its own part.",
			catch: "Split data gives no single consistent view, and two locks must always be taken in one order.",
		},
	},
	"gil": {{
		fix:   "Compute in processes (concurrent.futures.ProcessPoolExecutor, or more workers), in a library that releases the GIL, or on a free-threaded Python.",
		catch: "Processes share no objects: arguments and results are pickled, and each has its own memory.",
	}},
	"blocked-loop/child": {
		{language: "javascript", fix: "Use the asynchronous execFile or spawn instead of execSync or spawnSync, and reply from its callback."},
		{language: "python", fix: "Await asyncio.create_subprocess_exec instead of calling subprocess.run."},
		{fix: "Start the child, and let the loop watch its pipe or its pidfd.", catch: overlaps},
	},
	"blocked-loop/sleep": {
		{language: "python", fix: "Await asyncio.sleep instead of calling time.sleep."},
		{fix: "Set a timer on the loop instead of sleeping.", catch: overlaps},
	},
	"blocked-loop/io": {
		{language: "python", fix: "Use an asynchronous client (aiohttp, httpx, asyncpg), or await asyncio.to_thread around the call."},
		{language: "javascript", fix: "Use the asynchronous call (fs.promises) instead of the Sync one."},
		{fix: "Let the loop wait for the result, or make the call on a pool of threads.", catch: overlaps},
	},
	"blocked-loop/computing": {
		{language: "javascript", fix: "Compute in a worker_threads Worker, or in slices with setImmediate between them."},
		{language: "python", fix: "Compute in a ProcessPoolExecutor, through loop.run_in_executor."},
		{fix: "Compute on another thread and swap the result in, or in slices between turns of the loop.", catch: overlaps},
	},
	"nagle": {
		{language: "python", frames: `http/server|socketserver`, fix: "Set disable_nagle_algorithm = True on the handler (TCP_NODELAY), or wbufsize = -1 so that a reply is one write."},
		{language: "python", fix: "Send each message with one sendall, or call setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)."},
		{frames: `sun\.net\.httpserver`, fix: "Run with -Dsun.net.httpserver.nodelay=true, which sets TCP_NODELAY."},
		{language: "java", fix: "Send each message with one write, through a BufferedOutputStream, or call setTcpNoDelay(true) for TCP_NODELAY."},
		{language: "javascript", fix: "Send each message with one write, or call socket.setNoDelay(true) for TCP_NODELAY."},
		{language: "rust", fix: "Send each message with one write, or call set_nodelay(true) for TCP_NODELAY."},
		{fix: "Send each message with one write or writev, or set TCP_NODELAY on the socket.", catch: nagleCatch},
	},
	"nagle/peer": {{fix: "Have SUBJECT send each reply with one write, or set TCP_NODELAY on the connections that it accepts.", catch: nagleCatch}},
	"round-trips": {
		{frames: `redis|jedis|lettuce`, fix: "Pipeline the commands to SUBJECT with the client's pipeline(), or use MGET and MSET."},
		{frames: `psycopg|libpq|pgx|postgres|mysql|database/sql|jdbc`, fix: "Ask SUBJECT for many rows in one statement (a join, IN, or COPY), or use the driver's batch or pipeline mode."},
		{fix: "Pipeline: send SUBJECT many requests before you wait for their replies, or use its call for many items at once.", catch: pipelineCatch},
	},
	"round-trips/client": {
		{programs: redisServer, fix: "Have that client pipeline its commands, or use MGET, MSET or a script."},
		{fix: "Have that client pipeline: send many requests before it waits for their replies.", catch: pipelineCatch},
	},
	"slow-call/peer": {{
		fix:   "The time goes at SUBJECT: profile that next. Meanwhile ask it for several things at once, cache its answers, and set a timeout.",
		catch: "More requests at once can make an overloaded peer slower still. A request that is meant to wait, such as a long poll, is no fault.",
	}},
	"slow-call/sync": {
		{frames: `sqlite`, fix: sqliteFix},
		{objects: `-(journal|wal)$`, fix: sqliteFix},
		{programs: redisServer, fix: "Set `appendfsync everysec` instead of `always`.", catch: "A power cut then loses up to two seconds of acknowledged writes."},
		{programs: `^postgres`, fix: "Commit many rows in one transaction, or set synchronous_commit = off where losing the last moments is acceptable."},
		{
			fix:   "Sync once for a group of records, on a thread that nothing else waits for. fdatasync skips some metadata.",
			catch: "A record is not durable until its group is synced: acknowledge it only then.",
		},
	},
	"slow-call/disk": {{
		fix:   "The file's storage is slow. Read ahead (posix_fadvise), keep the data in memory, or move the call off the thread that serves requests.",
		catch: "The first run after a boot waits for data that later runs find cached.",
	}},
	"slow-call/file-lock": {{
		fix:   "Another process holds the file's lock: `ringtoll why -p PID` or /proc/locks names it. Have it hold the lock for less.",
		catch: "What the lock guards must still not be changed without it.",
	}},
	"slow-call/reader": {{
		fix:   "The other end of SUBJECT reads slowly, or the network is full: profile it next, send less, or send from another thread.",
		catch: "A queue in front of a slow reader grows without end unless you bound it.",
	}},
	"connection-churn": {
		{programs: `^nginx`, fix: "Proxy to an `upstream` that has `keepalive 32;`, with `proxy_http_version 1.1;` and `proxy_set_header Connection \"\";`."},
		{frames: `requests/|urllib3`, fix: "Make one requests.Session and send all requests through it: requests.get opens a connection each time."},
		{frames: `psycopg|libpq|mysql|jdbc`, fix: "Take connections from a pool (the driver's, HikariCP or PgBouncer) instead of connecting each time."},
		{language: "python", fix: "Keep the connection and use it again: one requests.Session, httpx.Client or aiohttp.ClientSession for all requests."},
		{language: "java", fix: "Keep connections and use them again: share one HttpClient, or take them from a pool."},
		{language: "javascript", fix: "Keep connections and use them again: share one http.Agent with keepAlive: true."},
		{language: golang, fix: "Keep connections and use them again. With net/http, raise Transport.MaxIdleConnsPerHost from 2, share one " +
			"Client, and read each Body to its end and close it."},
		{fix: "Keep connections open and use them again, from a pool.", catch: idleConnections},
	},
	"connection-churn/accepted": {{fix: "Allow keep-alive, and have the clients, or the proxy in front, use their connections again.", catch: idleConnections}},
	"spawn-storm": {
		{language: "python", fix: "Do the work in Python instead of through subprocess, or give one child many items, as arguments or on its stdin."},
		{language: "javascript", fix: "Do the work in Node instead of through child_process, or give one child many items, as arguments or on its stdin."},
		{language: golang, fix: "Do the work in Go instead of through os/exec, or give one child many items, as arguments or on its stdin."},
		{language: cFamily, fix: "Call a library instead of system, popen or fork, or give one child many items, as arguments or on its stdin."},
		{language: "rust", fix: "Do the work in Rust instead of through Command, or give one child many items, as arguments or on its stdin."},
		{
			fix:   "Do the work in this process, or give one child many items.",
			catch: "The figure counts all of their crossings, and the part that was real work remains. State and crashes are no longer kept apart.",
		},
	},
	"spawn-storm/threads": {
		{language: "java", fix: "Keep a pool of threads (Executors.newFixedThreadPool), or use virtual threads."},
		{language: "python", fix: "Keep a pool of threads: concurrent.futures.ThreadPoolExecutor."},
		{language: golang, fix: "A goroutine that ends under runtime.LockOSThread takes its thread with it: unlock first, or keep the goroutine."},
		{fix: "Keep a pool of threads, and hand them the work through a queue.", catch: "Thread-local state now outlives a task, and tasks that wait for each other can fill the pool."},
	},
	"spawn-storm/connections": {
		{programs: `^post(gres|master)`, fix: "Have the clients use a connection pool: their driver's, or PgBouncer in front."},
		{fix: "Have the clients use a connection pool or keep-alive, or start workers ahead and let each serve many.", catch: "A connection that is used again keeps its session's settings."},
	},
	"dear-fork": {
		{language: "javascript", fix: "Node forks for each child, at a cost that grows with its memory: start a small helper process early, and have that start them."},
		{language: "python", fix: "Use subprocess without preexec_fn, or os.posix_spawn, which do not copy; or have a small helper process start them."},
		{
			fix:   "Use posix_spawn or vfork, which copy nothing, or start a small helper process early and have that start them.",
			catch: "A helper's children get its environment and descriptors, not yours.",
		},
	},
	"map-churn": mapChurnRemedies,
	"map-churn/small": append([]remedy{{
		language: "python", frames: `\A(.*\n){0,4}.*(_PyEval_|push_chunk|_PyThreadState_P|python3)`,
		fix:   "If this line only calls a function, its depth crosses a chunk of CPython's frame stack each time: call it at another depth, or try a newer CPython.",
		catch: "Any change to the callers moves the edge, so it can come back.",
	}}, mapChurnRemedies...),
	"map-churn/large": {
		{language: "python", fix: "Keep the array and use it again (numpy's out= and in-place operators), or ask for huge pages with MADV_HUGEPAGE."},
		{language: golang, fix: "Keep the slice and use it again (sync.Pool), or raise GOGC or GOMEMLIMIT."},
		{
			fix:   "Keep the array and use it again. Failing that, ask for huge pages: MADV_HUGEPAGE, or GLIBC_TUNABLES=glibc.malloc.hugetlb=1.",
			catch: keptMemory,
		},
	},
	"page-faults": {
		{language: "java", fix: "Touch the heap at the start: -XX:+AlwaysPreTouch with -Xms as large as -Xmx, and -XX:+UseTransparentHugePages."},
		{language: golang, fix: "Use the same memory again (sync.Pool), or take it from hot.Alloc (" + packages + "hot), " +
			"which asks for huge pages and faults them in at once."},
		{
			fix:   "Use the same memory again, fault it in at once (MAP_POPULATE, or mlock), or ask for huge pages (MADV_HUGEPAGE).",
			catch: "Only reuse saves all of this: the other ways still clear each page, and keep it resident whether it is used or not.",
		},
	},
	"page-faults/file": {{
		fix:   "Map the file with MAP_POPULATE, or use plain reads for a single pass over it.",
		catch: "Populating reads the whole file, used or not, and saves only part of this.",
	}},
	"page-faults/major": {{
		fix: "Read the pages in before they are needed (madvise with MADV_WILLNEED, or MAP_POPULATE) and keep them with mlock. " +
			"If they were swapped out, the process needs more memory.",
		catch: "Locked pages count against RLIMIT_MEMLOCK, and are taken from everything else on the host.",
	}},
	"clock-syscall": {
		{language: golang, fix: "Call time.Now or time.Since, which use the vDSO, instead of the raw syscall."},
		{language: cFamily, fix: "Call libc's clock_gettime(), which uses the vDSO, instead of syscall()."},
		{language: "rust", fix: "Call Instant::now or SystemTime::now, which use the vDSO, instead of the raw syscall."},
		{fix: "Read the clock through the runtime's or libc's own function, which stays in user space.", catch: "CPU-time clocks always enter the kernel; they are not counted here."},
	},
	"clock-syscall/host": {{
		fix: "The host's clocksource (SUBJECT) cannot be read from user space: `ringtoll doctor` shows the others on offer. " +
			"Until that changes, read the clock once every N iterations.",
		catch: "The kernel may have dropped the TSC because it drifted: read dmesg before you force it.",
	}},
	"interrupted-calls": {
		{language: golang, fix: "Retry on EINTR around raw calls, in a loop that also allows short counts, as os and net do. Send the signal less often if you can."},
		{language: "rust", fix: "Retry on ErrorKind::Interrupted, as read_exact and write_all do. Or block the signal in this thread, and take it from a signalfd."},
		{
			fix:   "Block the signal in this thread, and take it in another or from a signalfd. For plain reads and writes, SA_RESTART is enough.",
			catch: "SA_RESTART does not restart poll, epoll_wait, sleeps or sockets with a timeout, and a retry must shorten its timeout.",
		},
	},
	"signal-storm": {
		{language: golang, fix: "Pass the news through a channel, or a pipe between processes. If a timer or a profiler sends them, slow it."},
		{
			fix:   "Pass the news through memory, with an eventfd or a condition variable to wake the reader. If a timer sends them, slow it.",
			catch: "The thread then has to look for the news: nothing interrupts it.",
		},
	},
	"signal-storm/instruction": {{
		fix:   "Test for the condition before the instruction, instead of catching its signal.",
		catch: "Some runtimes trap on purpose, for null checks or write barriers: then look for what makes this one common.",
	}},
	"seccomp-cost": {{
		fix: "Allow SUBJECT whatever its arguments, in every filter: since Linux 5.11 such a call runs none. " +
			"`ringtoll seccomp cost` measures a profile, and `ringtoll seccomp compile` makes a shorter filter of it.",
		catch: "Dropping a test of arguments widens the policy. Reordering a profile's rules changes nothing, and a small fixed cost remains.",
	}},
	"cpu-starved/quota": {
		{language: golang, fix: "Match GOMAXPROCS to the quota, as Go does by itself from 1.25 if it is unset, or raise the quota (cpu.max, or the container's CPU limit)."},
		{language: "java", fix: "Size the pools to the quota (-XX:ActiveProcessorCount), or raise it (cpu.max, or the container's CPU limit)."},
		{
			fix:   "Raise the quota (cpu.max, or the container's CPU limit), or run no more busy threads than it has cores.",
			catch: "A higher quota is taken from the neighbours. Fewer threads smooth the stalls, but do no more work.",
		},
	},
	"cpu-starved/neighbours": {{
		fix:   "Other work is using the CPUs that these threads may run on. Move it or them (taskset, a cpuset), or raise their weight (nice, cpu.weight).",
		catch: latencyOnly,
	}},
	"cpu-starved/threads": {{
		fix:   "Run no more busy threads than there are CPUs for them, widen their affinity, or move other work off those CPUs.",
		catch: latencyOnly,
	}},
	"interrupted": {{
		fix:   "Pin the thread to a CPU of its own, and keep other threads, with their timers and wake-ups, off it. " + askNoise,
		catch: workMoves,
	}},
	"interrupted/device": {{
		fix:   "Pin the thread, and steer the device's interrupts to other CPUs (/proc/irq/N/smp_affinity_list, which irqbalance overwrites). " + askNoise,
		catch: workMoves,
	}},
}

// What several topics share.
const (
	overlaps        = "Handlers then overlap: bound how many run at once, and guard what they share."
	nagleCatch      = "With TCP_NODELAY each small write is a packet, so one write is the better fix."
	pipelineCatch   = "No request may need the reply to the one before, and errors arrive after later requests have run."
	sqliteFix       = "Put many rows in one transaction: SQLite syncs for each commit. PRAGMA journal_mode=WAL with synchronous=NORMAL makes commits cheap too."
	idleConnections = "An idle connection holds a descriptor and can die unnoticed: bound the pool, and retry once on a stale one."
	keptMemory      = "The process stays at its peak size, and reused memory is no longer zeroed for you."
	latencyOnly     = "This costs latency, not CPU time: a batch job that keeps every CPU busy loses little by it."
	askNoise        = "`ringtoll noise --cpu N` shows what is left there."
	workMoves       = "The work moves to other CPUs and does not go away, and a pinned thread cannot leave a CPU that gets busy."
)

var mapChurnRemedies = []remedy{
	{frames: `musl|` + inStrippedMusl, fix: "musl's malloc gives memory back at once: keep the buffer and use it again, or link another allocator, such as mimalloc or jemalloc."},
	{language: golang, fix: "Keep the memory and use it again: a sync.Pool, or one mapping for the whole run. If the runtime is " +
		"the one that releases it, raise GOGC or GOMEMLIMIT."},
	{language: cFamily, fix: "Keep the buffer or mapping and use it again. If malloc is the one that releases it, raise both " +
		"M_MMAP_THRESHOLD and M_TRIM_THRESHOLD with mallopt: setting one stops glibc from adjusting the other."},
	{language: "rust", fix: "Keep the Vec or mapping and use it again (clear keeps its capacity), or choose an allocator that holds on to freed memory."},
	{
		fix:   "Keep the memory and use it again. If malloc is the one that releases it, raise both MALLOC_MMAP_THRESHOLD_ and MALLOC_TRIM_THRESHOLD_ in the environment.",
		catch: keptMemory,
	},
}

func blockInstead(catch string) []remedy {
	const block = "Block until the next event or real deadline: "
	return []remedy{
		{language: "python", fix: block + "select with that timeout, Queue.get or Event.wait."},
		{language: "java", fix: block + "Selector.select with that timeout, BlockingQueue.take or a Condition."},
		{language: "javascript", fix: "Wait for an event, or set one timeout for the real deadline, instead of looking again with setImmediate or a short timer."},
		{language: golang, fix: block + "a channel, a sync.Cond or a plain Read, with one timer for the deadline."},
		{language: cFamily, fix: block + "poll or epoll_wait with that timeout (-1 for none), or pthread_cond_wait. An eventfd lets another thread end the wait."},
		{language: "rust", fix: block + "recv or recv_timeout on a channel, a Condvar, or a poll with that timeout."},
		{fix: block + "a poll with that timeout, a blocking read or a condition variable.", catch: catch},
	}
}
