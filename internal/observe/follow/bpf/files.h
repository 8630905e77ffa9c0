// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Names what a descriptor or a mapping refers to, while it still does.
#pragma once
#include "records.h"

#define PATH_BYTES 512
#define NAME_BYTES 256
#define PATH_STEPS 48

// A path's components, the last one first, each ending in a zero byte.
struct reversed_path {
	u32 size;
	u32 whole; // the walk reached the task's root
	u8 bytes[PATH_BYTES + NAME_BYTES];
};

struct path_walk {
	struct dentry *dentry, *root;
	struct vfsmount *mount, *root_mount;
	struct reversed_path *path;
};

static long walk_one_step(u32 step, struct path_walk *walk)
{
	struct dentry *dentry = walk->dentry;
	struct vfsmount *vfsmount = walk->mount;
	struct reversed_path *path = walk->path;

	if (dentry == walk->root && vfsmount == walk->root_mount) {
		path->whole = true;
		return 1;
	}
	if (dentry == BPF_CORE_READ(vfsmount, mnt_root)) {
		u64 offset = bpf_core_field_offset(struct mount, mnt);
		struct mount *mount = (void *)vfsmount - offset, *parent = BPF_CORE_READ(mount, mnt_parent);
		walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = (void *)parent + offset;
		path->whole = parent == mount;
		return parent == mount;
	}
	u64 size = path->size;
	barrier_var(size);
	if (size >= PATH_BYTES)
		return 1;
	long copied = bpf_probe_read_kernel_str(path->bytes + size, NAME_BYTES, BPF_CORE_READ(dentry, d_name.name));
	if (copied < 0)
		return 1;
	path->size = size + copied;
	walk->dentry = BPF_CORE_READ(dentry, d_parent);
	// Pipes, memfds and the like are their own parents, and belong to no tree.
	return walk->dentry == dentry;
}

static __always_inline void read_path(struct task_struct *task, struct file *file, struct reversed_path *path)
{
	struct path_walk walk = {
		.dentry = BPF_CORE_READ(file, f_path.dentry),
		.mount = BPF_CORE_READ(file, f_path.mnt),
		.root = BPF_CORE_READ(task, fs, root.dentry),
		.root_mount = BPF_CORE_READ(task, fs, root.mnt),
		.path = path,
	};
	bpf_loop(PATH_STEPS, walk_one_step, &walk, 0);
}

static long walk_within_file_system(u32 step, struct path_walk *walk)
{
	struct dentry *dentry = walk->dentry;
	walk->path->whole = dentry == BPF_CORE_READ(dentry, d_parent);
	return walk->path->whole || walk_one_step(step, walk);
}

// read_stored_path gives a file's path from the top of its file system, whatever is mounted where.
static __always_inline void read_stored_path(struct file *file, struct reversed_path *path)
{
	struct path_walk walk = {.dentry = BPF_CORE_READ(file, f_path.dentry), .path = path};
	bpf_loop(PATH_STEPS, walk_within_file_system, &walk, 0);
}

static __always_inline struct file *file_of(struct task_struct *task, u32 fd)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;
	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof file, BPF_CORE_READ(table, fd) + fd);
	return file;
}

enum { S_IFMT = 0170000, S_IFSOCK = 0140000, AF_UNIX = 1, AF_INET = 2, AF_INET6 = 10, UNIX_PATH_BYTES = 108 };

struct endpoints {
	u16 family, protocol;
	u16 local_port;
	u8 remote_port[2];
	u8 local[16], remote[16];
};

// head.detail is the descriptor. A unix socket's name, or else its peer's, is in path as it stands.
struct descriptor_record {
	struct record_head head;
	u64 inode;
	u32 mode;
	struct endpoints endpoints;
	struct reversed_path path;
};

static __always_inline void read_socket(struct sock *sock, struct descriptor_record *record)
{
	struct endpoints *ends = &record->endpoints;
	if (ends->family == AF_UNIX) {
		struct unix_sock *unix_sock = (void *)sock, *peer = (void *)BPF_CORE_READ(unix_sock, peer);
		struct unix_address *address = BPF_CORE_READ(unix_sock, addr) ?: BPF_CORE_READ(peer, addr);
		u64 size = BPF_CORE_READ(address, len) - sizeof(u16);
		void *name = (void *)address + bpf_core_field_offset(struct unix_address, name) + sizeof(u16);
		if (size <= UNIX_PATH_BYTES && !bpf_probe_read_kernel(record->path.bytes, size, name))
			record->path.size = size;
	} else if (ends->family == AF_INET) {
		bpf_core_read(ends->local, 4, &sock->__sk_common.skc_rcv_saddr);
		bpf_core_read(ends->remote, 4, &sock->__sk_common.skc_daddr);
	} else if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
		bpf_core_read(ends->local, 16, &sock->__sk_common.skc_v6_rcv_saddr);
		bpf_core_read(ends->remote, 16, &sock->__sk_common.skc_v6_daddr);
	}
	ends->protocol = BPF_CORE_READ(sock, sk_protocol);
	ends->local_port = BPF_CORE_READ(sock, __sk_common.skc_num);
	bpf_core_read(ends->remote_port, 2, &sock->__sk_common.skc_dport);
}

// send_descriptor tells user space what the current thread's descriptor is, unless the thread has
// said so lately. It returns whether Thread.Descriptor will know it from now on.
__noinline int send_descriptor(struct followed *followed, u32 fd)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct file *file = file_of(task, fd);
	if (!followed || !file)
		return false;

	struct inode *inode = BPF_CORE_READ(file, f_inode);
	u64 number = BPF_CORE_READ(inode, i_ino);
	u32 mode = BPF_CORE_READ(inode, i_mode);
	u64 identity = (u64)BPF_CORE_READ(file, f_path.dentry) ^ number << 20 ^ (u64)fd << 48;
	struct sock *sock = NULL;
	if ((mode & S_IFMT) == S_IFSOCK) {
		struct socket *socket = BPF_CORE_READ(file, private_data);
		sock = BPF_CORE_READ(socket, sk);
		// A socket gets its endpoints later in life.
		identity += BPF_CORE_READ(sock, __sk_common.skc_dport) << 16 | BPF_CORE_READ(sock, __sk_common.skc_num);
		if (BPF_CORE_READ(sock, __sk_common.skc_family) == AF_UNIX)
			identity += (u64)BPF_CORE_READ((struct unix_sock *)sock, addr) +
				    (u64)BPF_CORE_READ((struct unix_sock *)sock, peer);
	}
	u32 tag = identity * 0x9e3779b97f4a7c15 >> 32 | 1, *remembered = &followed->files[fd % REMEMBERED_FILES];
	if (*remembered == tag)
		return true;

	struct descriptor_record *record;
	if (!ring_has_room() || !(record = bpf_ringbuf_reserve(&records, sizeof *record, 0)))
		return false;
	fill_head(&record->head, RECORD_DESCRIPTOR, task, followed);
	record->head.detail = fd;
	record->inode = number;
	record->mode = mode;
	record->path.size = record->path.whole = 0;
	record->endpoints.family = BPF_CORE_READ(sock, __sk_common.skc_family);
	if (sock)
		read_socket(sock, record);
	else
		read_path(task, file, &record->path);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	*remembered = tag;
	return true;
}

EXPORT_TYPE(struct, descriptor_record);
