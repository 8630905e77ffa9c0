// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Times the exchanges on connections that the target opened, and counts its replies on those that it
// accepted. Both go by the order of reads and writes alone, and never look at what is sent.
#pragma once

#include "rows.h"

enum { SOCK_DGRAM = 2, IPPROTO_TCP = 6, IPPROTO_UDP = 17, IPPROTO_MPTCP = 262 };

// What a descriptor is takes several reads to find out, so the answers are kept. An entry is its
// process and descriptor, with these in the lowest byte.
enum { FD_PLAIN, FD_INBOUND, FD_OUTBOUND, FD_CLASS = 3, FD_ASKED = 4, FD_FLAGS = 0xff };
#define KNOWN_DESCRIPTORS (1 << 14)
#define DESCRIPTOR_GENERATIONS 1024
u64 known_descriptors[KNOWN_DESCRIPTORS];
// Processes share these by their ids. One changes when all that is known of a process is void.
u32 descriptor_generations[DESCRIPTOR_GENERATIONS];

static __always_inline u64 *descriptor_entry(u32 process, u32 fd)
{
	const u32 spread = 1031; // a prime, so that processes' first descriptors seldom meet
	return &known_descriptors[(process * spread + fd) % KNOWN_DESCRIPTORS];
}

static __always_inline u64 descriptor_tag(u32 process, u32 fd)
{
	const u32 pid_bits = 22;
	return (u64)(process ^ descriptor_generations[process % DESCRIPTOR_GENERATIONS] << pid_bits) << 32 | fd << 8;
}

static __always_inline void forget_descriptors(u32 process) { descriptor_generations[process % DESCRIPTOR_GENERATIONS]++; }

static __always_inline struct sock *sock_of(struct file *file)
{
	struct socket *socket = BPF_CORE_READ(file, private_data);
	return (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) == S_IFSOCK ? BPF_CORE_READ(socket, sk) : NULL;
}

// class_of goes by the socket itself, so that it knows connections which are older than the recording.
__noinline int class_of(u32 fd)
{
	struct sock *sock = sock_of(file_of(bpf_get_current_task_btf(), fd));
	u16 family = BPF_CORE_READ(sock, __sk_common.skc_family), protocol = BPF_CORE_READ(sock, sk_protocol);
	if (family == AF_UNIX) {
		// An accepted socket has its listener's address. Neither end of a pair has any.
		struct unix_sock *own = (void *)sock, *peer = (void *)BPF_CORE_READ(own, peer);
		if (BPF_CORE_READ(peer, addr))
			return BPF_CORE_READ(own, addr) && BPF_CORE_READ(sock, sk_type) != SOCK_DGRAM ? FD_INBOUND : FD_OUTBOUND;
		return BPF_CORE_READ(own, addr) && peer ? FD_INBOUND : FD_PLAIN;
	}
	if ((family != AF_INET && family != AF_INET6) || !BPF_CORE_READ(sock, __sk_common.skc_dport))
		return FD_PLAIN;
	if (protocol != IPPROTO_TCP && protocol != IPPROTO_MPTCP)
		return protocol == IPPROTO_UDP ? FD_OUTBOUND : FD_PLAIN;
	// An accepted one inherits its listener's backlog. In case that is 0, its port shows that it was bound.
	struct inet_connection_sock *connection = (void *)sock;
	return BPF_CORE_READ(sock, sk_max_ack_backlog) || BPF_CORE_READ(connection, icsk_bind_hash, fastreuse) > 0 ? FD_INBOUND : FD_OUTBOUND;
}

// The zero key stands for the peers that the table had no room for.
struct peer_key {
	u16 family, protocol;
	u8 port[2];
	u8 address[UNIX_PATH_BYTES + 2];
};

// As profile.PeerBucketStart has them: eight for each doubling, from a microsecond to over a minute.
#define PEER_UNIT_BITS 10
#define PEER_STEP_BITS 3
#define PEER_BUCKETS 216

struct peer {
	u64 exchanges, wait_ns, split, connections;
	u64 latency[PEER_BUCKETS];
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1024);
	__type(key, struct peer_key);
	__type(value, struct peer);
} peers SEC(".maps");

struct connection {
	u64 inode;
	u64 asked_at; // 0 while no request is unanswered
	u64 answered_at, last_wait_ns;
	u32 writes; // of the request that is unanswered
	u32 exchanges;
	u32 first_reply_bytes;
	u32 expects_ticket; // how many more times a late read may show that all before it were tickets
	struct peer_key peer;
};

// By the socket's address in the kernel.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1 << 14);
	__type(key, u64);
	__type(value, struct connection);
} connections SEC(".maps");

const struct peer empty_peer = {};
const struct connection empty_connection = {};

static __always_inline void read_peer(struct sock *sock, struct peer_key *key)
{
	key->family = BPF_CORE_READ(sock, __sk_common.skc_family);
	if (key->family == AF_UNIX) {
		struct unix_sock *peer = (void *)BPF_CORE_READ((struct unix_sock *)sock, peer);
		struct unix_address *address = BPF_CORE_READ(peer, addr);
		u64 size = BPF_CORE_READ(address, len) - sizeof(u16);
		if (size <= UNIX_PATH_BYTES)
			bpf_probe_read_kernel(key->address, size, (void *)address + bpf_core_field_offset(struct unix_address, name) + sizeof(u16));
		return;
	}
	key->protocol = BPF_CORE_READ(sock, sk_protocol);
	bpf_core_read(key->port, sizeof key->port, &sock->__sk_common.skc_dport);
	if (key->family == AF_INET)
		bpf_core_read(key->address, 4, &sock->__sk_common.skc_daddr);
	else if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr))
		bpf_core_read(key->address, 16, &sock->__sk_common.skc_v6_daddr);
}

static __always_inline struct peer *peer_of(struct connection *connection)
{
	struct peer *peer = bpf_map_lookup_elem(&peers, &connection->peer);
	if (peer)
		return peer;
	bpf_map_update_elem(&peers, &connection->peer, &empty_peer, BPF_NOEXIST);
	return bpf_map_lookup_elem(&peers, &connection->peer) ?: bpf_map_lookup_elem(&peers, &empty_connection.peer);
}

__noinline int count_latency(struct peer *peer, u64 ns, s64 count)
{
	u64 doublings = latency_bucket(ns), bucket = 0;
	if (doublings >= PEER_UNIT_BITS)
		bucket = ((doublings - PEER_UNIT_BITS - 1) << PEER_STEP_BITS) + (ns >> (doublings - PEER_STEP_BITS));
	barrier_var(bucket);
	if (!peer)
		return 0;
	__sync_fetch_and_add(&peer->latency[bucket < PEER_BUCKETS ? bucket : PEER_BUCKETS - 1], count);
	__sync_fetch_and_add(&peer->wait_ns, count * ns);
	return 0;
}

// Right after a TLS 1.3 handshake, the server sends tickets that are no reply. A handshake shows by
// its sizes: the first reply holds a certificate, and the second request begins with a short "finished".
enum { LEAST_CERTIFICATE = 600, MOST_FINISHED = 100, MOST_TICKETS = 1200, TICKET_PAUSES = 3 };

static __always_inline void note_request(struct connection *connection, u64 bytes, u64 at)
{
	if (!connection->asked_at) {
		connection->writes = 0;
		bool finishes = connection->exchanges == 1 && connection->first_reply_bytes >= LEAST_CERTIFICATE && bytes <= MOST_FINISHED;
		connection->expects_ticket = finishes ? TICKET_PAUSES : 0;
	}
	connection->writes++;
	connection->asked_at = at;
}

static __always_inline void note_reply(struct connection *connection, u64 bytes, u64 now)
{
	bool after_tickets = !connection->asked_at && connection->expects_ticket && now - connection->answered_at > SLOW_NS;
	struct peer *peer = connection->asked_at || after_tickets ? peer_of(connection) : NULL;
	if (peer && after_tickets) {
		count_latency(peer, connection->last_wait_ns, -1);
		connection->last_wait_ns += now - connection->answered_at;
		connection->answered_at = now;
		count_latency(peer, connection->last_wait_ns, 1);
		connection->expects_ticket--;
	} else if (peer) {
		connection->last_wait_ns = now - connection->asked_at;
		connection->answered_at = now;
		connection->asked_at = 0;
		count_latency(peer, connection->last_wait_ns, 1);
		__sync_fetch_and_add(&peer->exchanges, 1);
		if (connection->writes > 1 && !connection->expects_ticket)
			__sync_fetch_and_add(&peer->split, 1);
		if (!connection->exchanges++)
			__sync_fetch_and_add(&peer->connections, 1);
	}
	if (connection->exchanges == 1)
		connection->first_reply_bytes += bytes;
	if (bytes > MOST_TICKETS)
		connection->expects_ticket = 0;
}

// note_exchange takes a read or a write that has moved bytes on an outbound socket.
__noinline int note_exchange(u32 fd, u32 flags, u64 bytes, u64 lasted_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = any_state(task);
	struct file *file = file_of(task, fd);
	u64 sock = (u64)sock_of(file), inode = BPF_CORE_READ(file, f_inode, i_ino);
	if (!state || !sock || !is_watched(&state->followed))
		return 0;
	struct connection *connection = bpf_map_lookup_elem(&connections, &sock);
	if (!connection || connection->inode != inode) {
		if (bpf_map_update_elem(&connections, &sock, &empty_connection, BPF_ANY) || !(connection = bpf_map_lookup_elem(&connections, &sock)))
			return 0;
		connection->inode = inode;
		read_peer((void *)sock, &connection->peer);
	}
	if (flags & SHAPE_WRITES) {
		note_request(connection, bytes, bpf_ktime_get_ns() - lasted_ns);
		state->asked_socket = sock;
		state->asked_fd = fd;
	} else {
		note_reply(connection, bytes, bpf_ktime_get_ns());
	}
	return 0;
}

// The threads that were waiting for a reply when the recording began, by serial, with the descriptor.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1 << 12);
	__type(key, u32);
	__type(value, u32);
} old_requests SEC(".maps");
u32 has_old_requests;

static __always_inline u32 *old_request(struct task_state *state)
{
	return has_old_requests ? bpf_map_lookup_elem(&old_requests, &state->followed.serial) : NULL;
}

// settle_old_request runs as a timed call returns. Reading the reply ends the wait, and so does giving up.
static __always_inline void settle_old_request(struct task_state *state, u32 flags, u32 fd, s64 result)
{
	u32 *awaited = old_request(state);
	if (awaited && (shape_of(state)->wait == WAIT_LOOP || (*awaited == fd && flags & (SHAPE_READS | SHAPE_CHANGES_FIRST) && result >= 0)))
		bpf_map_delete_elem(&old_requests, &state->followed.serial);
}

// is_owed reports whether the thread's last request is still unanswered. A connection that is only
// ever written to, such as a log's, owes nothing. After what may have been tickets, it is owed for
// as long as the thread reads on.
static __always_inline bool is_owed(struct task_state *state, bool reads_on)
{
	const u32 most_writes_of_a_request = 4;
	struct connection *connection = state->asked_socket ? bpf_map_lookup_elem(&connections, &state->asked_socket) : NULL;
	if (!connection)
		return old_request(state);
	if (!connection->asked_at)
		return connection->expects_ticket && reads_on;
	return connection->exchanges || connection->writes <= most_writes_of_a_request;
}

// note_descriptor follows a call that has returned, and returns the class of its first argument.
static __always_inline u32 note_descriptor(struct task_state *state, u32 flags, const u64 args[6], s64 result, u64 lasted_ns)
{
	u32 process = bpf_get_current_task_btf()->tgid, fd = args[0];
	u64 *entry = descriptor_entry(process, fd);
	if (!(flags & SHAPE_CONVERSES)) {
		if (flags & SHAPE_CHANGES_FIRST)
			*entry = 0;
		if (flags & SHAPE_CHANGES_SECOND)
			*descriptor_entry(process, args[1]) = 0;
		if (flags & SHAPE_CHANGES_ALL)
			forget_descriptors(process);
		return FD_PLAIN;
	}
	u64 known = *entry, tag = descriptor_tag(process, fd);
	if ((known ^ tag) > FD_FLAGS) {
		if (result <= 0) // it may not be open, or not connected yet
			return FD_PLAIN;
		*entry = known = tag | (class_of(fd) & FD_CLASS);
	}
	if ((known & FD_CLASS) == FD_PLAIN || result <= 0)
		return known & FD_CLASS;
	if (known & FD_OUTBOUND) {
		note_exchange(fd, flags, result, lasted_ns);
		return FD_OUTBOUND;
	}
	if (flags & SHAPE_WRITES) {
		state->replies += (known & FD_ASKED) / FD_ASKED;
		state->serving = false;
		*entry = known & ~FD_ASKED;
	} else {
		state->serving = true;
		*entry = known | FD_ASKED;
	}
	return FD_INBOUND;
}
