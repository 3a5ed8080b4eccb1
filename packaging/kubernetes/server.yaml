# A server that starts its sandboxes as pods in its own namespace. Apply rbac.yaml first, name your
# images below, and give it a token:
#   kubectl -n NAMESPACE create secret generic belljar --from-literal token=TOKEN
apiVersion: v1
kind: ServiceAccount
metadata: {name: belljar-server}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: belljar-server}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: belljar}
subjects: [{kind: ServiceAccount, name: belljar-server}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: belljar-policy}
data:
  policy.toml: |
    server-names = ["belljar"]

    [defaults]
    provider = "kubernetes"
    image = "example.com/sandbox:1"
    guest-image = "example.com/belljar:0.1.0"
    trust-network-policy = true
    idle-timeout = "15m"
---
apiVersion: v1
kind: Service
metadata: {name: belljar}
spec:
  selector: {app: belljar}
  ports: [{port: 2355}]
---
# The state folder is how a new pod finds the sandboxes of the last, so there is one, on a volume.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: belljar}
spec:
  serviceName: belljar
  selector: {matchLabels: {app: belljar}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
  template:
    metadata: {labels: {app: belljar}}
    spec:
      serviceAccountName: belljar-server
      # So that the keepers, which outlive their parents, are reaped when they end.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: policy, configMap: {name: belljar-policy}}
        - {name: tmp, emptyDir: {}}
      containers:
        - name: server
          image: example.com/belljar:0.1.0
          command: [/.belljar/bin/belljar, serve, --listen, "0.0.0.0:2355", --policy, /policy/policy.toml]
          env:
            - {name: HOME, value: /data}
            - {name: BELLJAR_TOKEN, valueFrom: {secretKeyRef: {name: belljar, key: token}}}
          readinessProbe: {tcpSocket: {port: 2355}, periodSeconds: 2}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: policy, mountPath: /policy}
            - {name: tmp, mountPath: /tmp}
