version: 1
rules:
  - name: hot path
    thread: "rx-*"
    in: poll_loop
    after: 2s
    max:
      syscalls: 0
      faults: 0
      interrupts.timer: 10/s
  - name: requests
    per: 1000
    except: [epoll_wait, futex]
    max:
      syscalls: 4.5
      syscalls.write: 2
  - name: whole run
    max:
      switches.involuntary: 1000000
