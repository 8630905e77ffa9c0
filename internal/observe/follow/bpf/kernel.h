// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The few kernel structures that the programs read. The loader finds each field's real offset in
// the running kernel's BTF, so only names and kinds matter here.
#pragma once

typedef unsigned char __u8, u8;
typedef unsigned short __u16, __be16, u16;
typedef unsigned int __u32, __be32, __wsum, u32;
typedef unsigned long long __u64, u64;
typedef signed char __s8, s8;
typedef short __s16, s16;
typedef int __s32, s32;
typedef long long __s64, s64;
typedef _Bool bool;
#define true 1
#define false 0

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

// The kernel lends its tracing helpers only to GPL-compatible programs.
char licence[] SEC("license") = "GPL";

enum {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_PERCPU_ARRAY = 6,
	BPF_MAP_TYPE_LRU_HASH = 9,
	BPF_MAP_TYPE_RINGBUF = 27,
	BPF_MAP_TYPE_TASK_STORAGE = 29,
};
enum { BPF_ANY = 0, BPF_NOEXIST = 1 };
enum { BPF_F_NO_PREALLOC = 1, BPF_F_MMAPABLE = 1 << 10, BPF_LOCAL_STORAGE_GET_F_CREATE = 1, BPF_RB_AVAIL_DATA = 0 };
// The reader polls. Waking it would take an interrupt, which would land on the target.
enum { BPF_RB_NO_WAKEUP = 1 };
enum { TASK_UNINTERRUPTIBLE = 2, TASK_SLEEPING = 3, TASK_NEW = 0x800, PF_EXITING = 0x4, PF_KTHREAD = 0x200000, SIGKILL = 9, MAX_ERRNO = 4095 };

// EXPORT_TYPE keeps a type in the object's BTF, so that bpf2go's -type can generate its Go twin.
#define EXPORT_TYPE(kind, name) const kind name *exported_##name __attribute__((unused))

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#ifdef __TARGET_ARCH_x86
struct pt_regs {
	unsigned long r14, bp, bx, r10, r9, r8, cx, dx, si, di, orig_ax, ip, sp;
};
struct thread_info {
	u32 status;
};
struct thread_struct {
	unsigned long fsbase;
};
#else
struct pt_regs {
	u64 regs[31], sp, pc, orig_x0;
	s32 syscallno;
};
struct thread_info {
	unsigned long flags;
};
struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};
#endif

struct qstr {
	const unsigned char *name;
};
struct super_block {
	u32 s_dev;
	unsigned long s_magic;
};
struct dentry {
	struct super_block *d_sb;
	struct dentry *d_parent;
	struct qstr d_name;
};
struct vfsmount {
	struct dentry *mnt_root;
};
struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};
struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};
struct inode {
	u16 i_mode;
	unsigned long i_ino;
	unsigned int i_nlink;
	u32 i_generation;
	s64 i_size;
	struct super_block *i_sb;
	s64 i_mtime_sec, i_ctime_sec;
	u32 i_mtime_nsec;
};
// An inode's times have been renamed twice.
struct timespec64 {
	s64 tv_sec;
	long tv_nsec;
};
struct inode___6_7 {
	struct timespec64 __i_mtime;
};
struct inode___6_1 {
	struct timespec64 i_mtime;
};
typedef struct {
	u32 val;
} kuid_t;
typedef struct {
	u32 val;
} kgid_t;
struct cred {
	kuid_t fsuid;
	kgid_t fsgid;
};
struct file {
	struct path f_path;
	struct inode *f_inode;
	void *private_data;
};
struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};
struct files_struct {
	struct fdtable *fdt;
};
struct fs_struct {
	struct path root;
};

struct in6_addr {};
struct sock_common {
	u32 skc_daddr, skc_rcv_saddr;
	u16 skc_dport, skc_num, skc_family;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};
struct sock {
	struct sock_common __sk_common;
	u16 sk_protocol, sk_type;
	u32 sk_max_ack_backlog;
};
struct inet_bind_bucket {
	signed char fastreuse;
};
struct inet_connection_sock {
	struct inet_bind_bucket *icsk_bind_hash;
};
struct socket {
	struct sock *sk;
};
struct sockaddr_un {};
struct unix_address {
	int len;
	struct sockaddr_un name[0];
};
struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_pgoff, vm_flags;
	struct file *vm_file;
};
typedef struct {
	void *vdso;
} mm_context_t;
struct linux_binprm {
	const char *filename;
};
struct mm_struct {
	unsigned long mmap_base, exec_vm;
	unsigned long start_code, end_code, start_stack, arg_start, arg_end;
	struct file *exe_file;
	mm_context_t context;
};

struct upid {
	int nr;
	void *ns;
};
struct pid {
	unsigned int level;
	struct upid numbers[1];
};
struct kernfs_node {
	u64 id;
};
struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};
struct cgroup {
	struct cgroup_subsys_state self;
	int level;
	struct kernfs_node *kn;
};
struct css_set {
	struct cgroup *dfl_cgrp;
};

typedef struct {
	int counter;
} atomic_t;
typedef struct {
	unsigned long sig[1];
} sigset_t;
struct sigpending {
	sigset_t signal;
};
struct signal_struct {
	atomic_t live;
	struct sigpending shared_pending;
	int group_exit_code;
};
struct kernel_siginfo {
	int si_code;
};
struct sigaction {
	void *sa_handler;
	unsigned long sa_flags;
};
struct k_sigaction {
	struct sigaction sa;
};
struct sighand_struct {
	struct k_sigaction action[64];
};
struct action_cache {
	unsigned long allow_native[1];
};
struct seccomp_filter {
	struct action_cache cache;
};
struct seccomp {
	atomic_t filter_count;
	struct seccomp_filter *filter;
};
struct sched_entity {
	u64 nr_migrations;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state, flags;
	u8 on_cpu; // an int in older kernels, whose first byte serves as well
	int pid, tgid, exit_code;
	unsigned long sas_ss_sp, sas_ss_size;
	struct sched_entity se;
	struct mm_struct *mm;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	unsigned long nvcsw, nivcsw, min_flt, maj_flt;
	char comm[16];
	const struct cred *cred;
	struct fs_struct *fs;
	struct files_struct *files;
	struct signal_struct *signal;
	struct sighand_struct *sighand;
	struct sigpending pending;
	sigset_t blocked;
	struct seccomp seccomp;
	struct css_set *cgroups;
	void *bpf_storage;
	struct thread_struct thread;
};

struct irqaction {
	const char *name;
};
struct io_kiocb {
	u8 opcode;
};
struct bpf_iter_meta {
	struct seq_file *seq;
};
struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
