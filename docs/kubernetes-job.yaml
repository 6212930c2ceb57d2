# One sweep as an Indexed Job of eight shards, and a Job that checks them together.
# See ci.md. Replace the image with one that has record and check on its PATH.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: powercut
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 50Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: powercut-record
  labels:
    powercut: record
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  # A second attempt would leave the first one's unfinished manifest beside its own.
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: record
          image: registry.example/powercut:latest
          command: [sh, -c]
          args:
            - exec record --swarm --duration 30m --shard "$JOB_COMPLETION_INDEX/8" -o "/data/sweep/shard-$JOB_COMPLETION_INDEX"
          resources:
            limits: { cpu: "2", memory: 1Gi }
          volumeMounts:
            - { name: data, mountPath: /data }
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: powercut }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: powercut-check
  labels:
    powercut: check
spec:
  suspend: true # until the shards are done
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: check
          image: registry.example/powercut:latest
          command: [check, /data/sweep, --archive, /data/archive, --html, /data/report]
          resources:
            limits: { cpu: "2", memory: 1Gi }
          volumeMounts:
            - { name: data, mountPath: /data }
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: powercut }
