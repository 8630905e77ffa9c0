package tally

import (
	"cmp"
	"encoding/binary"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ringtoll/ringtoll/internal/linux/kallsyms"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// areaSigns tell the kernel's areas by their functions. Tail calls drop frames, so each has many.
var areaSigns = []struct {
	area      string
	functions *regexp.Regexp
}{
	{profile.AreaLock, regexp.MustCompile(`spin_lock_slowpath|^(__)?(futex_|mutex_lock_slowpath|rwsem_(down|spin|optimistic|wake)|osq_|mutex_spin_on|pv_wait|lock_sock$)|^do_futex|^get_futex_key`)},
	{profile.AreaSecurity, regexp.MustCompile(`^_*(security_|selinux_|apparmor_|aa_|avc_|seccomp_|secure_computing|audit_|bpf_lsm_|ima_|hook_(file|path|inode)|smack_|tomoyo_)`)},
	{profile.AreaScheduler, regexp.MustCompile(`^_*(schedule|finish_task_switch|try_to_wake_up|ttwu_|wake_up|default_wake_function|pick_next_|enqueue_task|dequeue_task|select_task_rq|do_sched_yield|hrtimer_|do_nanosleep|switch_(to|mm|fpu))`)},
	{profile.AreaMemory, regexp.MustCompile(`page_fault$|do_mem_abort|^_*(handle_mm_fault|do_anonymous_page|do_wp_page|clear_(page|huge)|alloc_(frozen_)?pages|get_page_from_freelist|zap_|unmap_|exit_mmap|copy_p(age|te)_range|dup_mm|` +
		`do_(mmap|munmap|vmi_|madvise|mprotect|brk)|vm_m(map|unmap)|mmap_region|vms_|tlb_|flush_tlb|shrink_|try_to_free|compact_|x64_sys_(brk|mremap|madvise)|madvise_)`)},
	{profile.AreaPoll, regexp.MustCompile(`^(do_(sys_)?poll|do_select|core_sys_select|poll_freewait|do_epoll_|ep_(poll$|send_events|insert|remove))`)},
	{profile.AreaNetwork, regexp.MustCompile(`^_*(tcp_|udp|ip6?_|ipv6_|inet6?_|sock_(?:[^p]|p[^o])|sk_|skb_|unix_(?:[^p]|p[^o])|net_rx|netif_|dev_queue|nf_|nft_|napi_|process_backlog|sys_(send|recv|connect|accept|socket|bind))`)},
	{profile.AreaFile, regexp.MustCompile(`^_*(vfs_|ext4_|xfs_|btrfs_|ovl_|jbd2_|shmem_|fuse_|nfs_|proc_|filemap_|generic_(file|perform)|iomap_|(anon_)?pipe_(read|write)|path_|link_path_walk|do_(filp|file|sys)_open|` +
		`filename_lookup|d_lookup|dput|fput|filp_|iterate_dir|blk_|submit_bio|ksys_(read|write)|n_tty_|do_splice|do_sendfile|close_fd|file_close_fd)`)},
	{profile.AreaProcess, regexp.MustCompile(`^(copy_process|kernel_clone|do_exit|do_execveat_common|bprm_execve|load_elf_binary|do_wait)`)},
}

// ownHook marks a sample that fell in ringtoll's own hooks.
var ownHook = regexp.MustCompile(`^(__bpf_trace_|bpf_trace_run|bpf_overflow_handler|__traceiter_sys_|trace_sys(call)?_(enter|exit))`)

// A kernelFunction is one that samples have been in.
type kernelFunction struct {
	name, area string
	isOwnHook  bool
}

// nameKernel looks up the addresses that are new since the last list.
func (s *Sites) nameKernel() {
	// Reading the kernel's symbols takes about 0.1 s, which a sample or two does not repay.
	const fewestNew, liveRest = 3, 5 * time.Second
	var unknown []uint64
	stacks := 0
	for _, at := range s.sites {
		for stack := range at.kernel {
			before := len(unknown)
			for addr := range addressesOf(stack) {
				if s.kernelFunctions[addr] == nil {
					unknown = append(unknown, addr)
				}
			}
			stacks += min(len(unknown)-before, 1)
		}
	}
	if stacks < fewestNew || s.Live && time.Since(s.kernelNamed) < liveRest {
		return
	}
	found, byName := kallsyms.Lookup(unknown), map[string]*kernelFunction{}
	for _, addr := range unknown {
		name := found[addr]
		if byName[name] == nil {
			byName[name] = &kernelFunction{name: name, isOwnHook: ownHook.MatchString(name)}
			for _, sign := range slices.Backward(areaSigns) {
				if sign.functions.MatchString(name) {
					byName[name].area = sign.area
				}
			}
		}
		s.kernelFunctions[addr] = byName[name]
	}
	s.kernelNamed = time.Now()
}

// addressesOf yields an address within each function of a stack. A return address may lie just past its own.
func addressesOf(stack string) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for at := 0; at < len(stack) && yield(binary.LittleEndian.Uint64([]byte(stack[at:at+addressBytes]))-uint64(min(at, 1))); {
			at += addressBytes
		}
	}
}

// inside splits a site's CPU time as its samples are split. Each belongs to its innermost function that has an area.
func (s *Sites) inside(at *site) (areas []profile.Area, stacks []profile.KernelStack) {
	byArea, byStack, sampled := map[string]int64{}, map[string]int64{}, int64(0)
	for stack, ns := range at.kernel {
		var functions []string
		area, own := "", false
		for addr := range addressesOf(stack) {
			if f := s.kernelFunctions[addr]; f != nil && f.name != "" {
				functions, area, own = append(functions, f.name), cmp.Or(area, f.area), own || f.isOwnHook
			}
		}
		// Outside a call, an interrupt is as likely as a fault.
		if functions != nil && !own && (at.key.kind == profile.KindSyscall || area == profile.AreaMemory || area == profile.AreaFile) {
			byArea[cmp.Or(area, profile.AreaOther)] += ns
			byStack[strings.Join(functions, " ")] += ns
			sampled += ns
		}
	}
	scaled := func(ns int64) int64 {
		return int64(float64(ns) / float64(sampled) * float64(cmp.Or(at.cpuNS, sampled)))
	}
	areas = []profile.Area{}
	for _, area := range largestFirst(byArea) {
		areas = append(areas, profile.Area{Area: area, NS: scaled(byArea[area])})
	}
	for _, stack := range largestFirst(byStack)[:min(len(byStack), listedKernelStacks)] {
		stacks = append(stacks, profile.KernelStack{Functions: strings.Fields(stack), NS: scaled(byStack[stack])})
	}
	return areas, stacks
}

func largestFirst(sums map[string]int64) []string {
	return slices.SortedFunc(maps.Keys(sums), func(a, b string) int { return cmp.Or(cmp.Compare(sums[b], sums[a]), cmp.Compare(a, b)) })
}
