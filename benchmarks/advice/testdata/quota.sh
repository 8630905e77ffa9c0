#!/bin/sh
# Runs a command with a quota of half a CPU, in a new cgroup next to this one.
set -e
if mount=$(findmnt -n -t cgroup -O cpu -o TARGET); then
	group=$mount$(sed -En 's/^[0-9]+:cpu(,cpuacct)?://p' /proc/self/cgroup)/ringtoll-advice-$$ limit=cpu.cfs_quota_us
else
	group=$(findmnt -n -t cgroup2 -o TARGET)$(sed -n 's/^0:://p' /proc/self/cgroup)/../ringtoll-advice-$$ limit=cpu.max
fi
mkdir "$group"
trap 'rmdir "$group"' EXIT
echo 50000 > "$group/$limit"
sh -c 'echo $$ > "$0/cgroup.procs" && exec "$@"' "$group" "$@"
