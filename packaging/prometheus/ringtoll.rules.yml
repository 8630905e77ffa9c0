# Alerts on the metrics of `ringtoll export`. The thresholds are starting points.
groups:
  - name: ringtoll
    rules:
      - alert: RingtollHighToll
        expr: |
          sum without (kind) (rate(ringtoll_estimated_toll_seconds_total[5m]))
            > 0.5 * sum without (state) (rate(ringtoll_thread_seconds_total{state="running"}[5m]) > 0.25)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Kernel crossings take over half of a busy service's CPU time.
          description: Run `ringtoll profile` on it to see the lines and what to change.

      - alert: RingtollResourceExhausted
        # A series appears with its first error, which increase() alone would miss.
        expr: |
          increase(ringtoll_syscall_errors_total{errno=~"EMFILE|ENFILE|ENOSPC|ENOMEM|EDQUOT|EIO"}[5m]) > 0
            or (ringtoll_syscall_errors_total{errno=~"EMFILE|ENFILE|ENOSPC|ENOMEM|EDQUOT|EIO"}
              unless ringtoll_syscall_errors_total offset 5m)
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.syscall }} fails with {{ $labels.errno }}."
          description: Run `ringtoll trace --failed --stacks` on the service to see where.

      - alert: RingtollMajorFaults
        expr: rate(ringtoll_page_faults_total{type="major"}[5m]) > 50
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The service keeps waiting for its pages to be read from disk.
          description: Its working set may not fit its memory limit.

      - alert: RingtollStarvedOfCPU
        expr: |
          sum without (state) (rate(ringtoll_thread_seconds_total{state="runnable"}[5m]) > 0.25)
            > sum without (state) (rate(ringtoll_thread_seconds_total{state="running"}[5m]))
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The service's threads wait for a CPU longer than they run.
          description: Run `ringtoll why` on it to tell a CPU quota from a crowded host.

      - alert: RingtollCountsIncomplete
        expr: ringtoll_complete == 0
        for: 5m
        labels:
          severity: info
        annotations:
          summary: ringtoll lost events, so its counters may be short.
          description: Restart the exporter to clear this.
