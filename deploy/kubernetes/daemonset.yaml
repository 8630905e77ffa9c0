# Runs `ringtoll export --host` on every Linux node. Set the image, then: kubectl apply -f daemonset.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: ringtoll
  labels:
    # The other levels refuse hostPID, hostPath and these capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ringtoll
  namespace: ringtoll
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ringtoll
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ringtoll
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9846"
    spec:
      # --host covers what ringtoll's PID namespace can see.
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
          effect: NoSchedule
      containers:
        - name: ringtoll
          image: registry.example/ringtoll:VERSION
          args: [export, --host, --listen, ":9846"]
          ports:
            - name: http
              containerPort: 9846
          readinessProbe:
            httpGet:
              path: /
              port: http
          resources:
            # No CPU limit: a throttled reader falls behind the kernel.
            requests:
              cpu: 50m
              memory: 200Mi
            limits:
              memory: 512Mi
          securityContext:
            # Kubernetes gives capabilities to no other user.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                - BPF # loads the hooks
                - PERFMON # attaches them
                - SYS_PTRACE # reads other processes' mappings, and finds containers' bundles
                - DAC_READ_SEARCH # reads programs that only their owners may
                - SYSLOG # names the kernel's frames
            seccompProfile:
              type: RuntimeDefault
            # The runtimes' own AppArmor and SELinux rules keep a container out of other processes' /proc.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          volumeMounts:
            # A container's own mount shows no cgroup but its own.
            - name: cgroups
              mountPath: /sys/fs/cgroup
              readOnly: true
      volumes:
        - name: cgroups
          hostPath:
            path: /sys/fs/cgroup
            type: Directory
---
# The exporter has no authentication, and its profiles name the functions of every pod on the node.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ringtoll
  namespace: ringtoll
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: ringtoll
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: 9846
