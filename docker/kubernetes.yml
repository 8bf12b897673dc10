# Three nodes with every role, on stores that the secret `tickwell` names. See docs/deploying.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tickwell
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: tickwell}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  minReadySeconds: 5
  template:
    metadata:
      labels: {app.kubernetes.io/name: tickwell}
    spec:
      # Longer than the pause before SIGTERM, the drain, and the 4 s that a node takes to close.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      # They would be variables named TICKWELL_*, after the service.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tickwell}
      containers:
        - name: node
          image: tickwell:0.1.0
          envFrom:
            - secretRef: {name: tickwell}
          env:
            - {name: TICKWELL_PROCESSES, value: "2"}
            - {name: TICKWELL_DRAIN_SECONDS, value: "25"}
          ports:
            - {name: http, containerPort: 8420}
          # No limit on CPU: throttling would make runs late.
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {memory: 2Gi}
          # A new pod takes an old one's place only once it has reached a migrated Postgres.
          startupProbe:
            httpGet: {path: "/readyz?role=commands", port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 1800
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          # Commands and workers must get through while Kafka or ClickHouse is away, and queries
          # while Postgres is.
          readinessProbe:
            httpGet: {path: "/readyz?role=any", port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Until the service has stopped sending it requests.
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {medium: Memory}
---
apiVersion: v1
kind: Service
metadata:
  name: tickwell
spec:
  selector: {app.kubernetes.io/name: tickwell}
  ports:
    - {name: http, port: 8420, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tickwell
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tickwell}
---
# New pods are not ready until this has ended, so the old ones serve meanwhile. It is no init
# container, since that would keep nodes from starting while any one store is away.
apiVersion: batch/v1
kind: Job
metadata:
  name: tickwell-migrate-0.1.0
spec:
  ttlSecondsAfterFinished: 3600
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: migrate
          image: tickwell:0.1.0
          args: [migrate]
          envFrom:
            - secretRef: {name: tickwell}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
