#!/bin/sh
# Prints the files that doctor reads, as a txtar archive for its tests.
cpu=/sys/devices/system/cpu
for file in /proc/cmdline /proc/cpuinfo /proc/stat /proc/interrupts /proc/softirqs /proc/meminfo \
	/proc/net/softnet_stat /proc/irq/*/*affinity_list /proc/sys/net/core/netdev_* \
	/proc/sys/kernel/osrelease /proc/sys/kernel/io_uring_disabled /proc/sys/kernel/yama/ptrace_scope \
	/proc/self/status /proc/self/sched /proc/self/cgroup /proc/self/mountinfo /proc/self/loginuid \
	"$cpu"/online "$cpu"/present "$cpu"/possible "$cpu"/isolated "$cpu"/nohz_full "$cpu"/vulnerabilities/* \
	"$cpu"/cpu*/topology/thread_siblings_list "$cpu"/cpu*/cpufreq/scaling_governor \
	/sys/devices/system/clocksource/clocksource0/*t_clocksource /sys/devices/system/clocksource/clocksource0/available* \
	/sys/class/dmi/id/sys_vendor /sys/kernel/mm/transparent_hugepage/enabled /sys/kernel/mm/transparent_hugepage/defrag; do
	case $file in *rss_key) continue ;; esac
	[ -r "$file" ] && printf -- '-- %s --\n%s\n' "${file#/}" "$(cat "$file")"
done
exit 0
