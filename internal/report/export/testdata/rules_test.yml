rule_files:
  - ../../../../packaging/prometheus/ringtoll.rules.yml
tests:
  - interval: 1m
    input_series:
      - {series: 'ringtoll_thread_seconds_total{instance="sick",state="running"}', values: 0+60x30}
      - {series: 'ringtoll_thread_seconds_total{instance="sick",state="runnable"}', values: 0+90x30}
      - {series: 'ringtoll_estimated_toll_seconds_total{instance="sick",kind="syscall"}', values: 0+20x30}
      - {series: 'ringtoll_estimated_toll_seconds_total{instance="sick",kind="fault"}', values: 0+20x30}
      - {series: 'ringtoll_syscall_errors_total{instance="sick",syscall="accept4",errno="EMFILE"}', values: _x23 1x7}
      - {series: 'ringtoll_page_faults_total{instance="sick",type="major"}', values: 0+6000x30}
      - {series: 'ringtoll_complete{instance="sick"}', values: 0x30}
      - {series: 'ringtoll_thread_seconds_total{instance="well",state="running"}', values: 0+60x30}
      - {series: 'ringtoll_thread_seconds_total{instance="well",state="runnable"}', values: 0+20x30}
      - {series: 'ringtoll_estimated_toll_seconds_total{instance="well",kind="syscall"}', values: 0+20x30}
      - {series: 'ringtoll_syscall_errors_total{instance="well",syscall="accept4",errno="EMFILE"}', values: 1x30}
      - {series: 'ringtoll_syscall_errors_total{instance="well",syscall="read",errno="EAGAIN"}', values: 0+99x30}
      - {series: 'ringtoll_page_faults_total{instance="well",type="major"}', values: 0+6x30}
      - {series: 'ringtoll_complete{instance="well"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="RingtollHighToll",instance="sick"}', value: 1}
          - {labels: '{alertname="RingtollResourceExhausted",instance="sick"}', value: 1}
          - {labels: '{alertname="RingtollMajorFaults",instance="sick"}', value: 1}
          - {labels: '{alertname="RingtollStarvedOfCPU",instance="sick"}', value: 1}
          - {labels: '{alertname="RingtollCountsIncomplete",instance="sick"}', value: 1}
