# Three nodes of the word count. It needs an etcd, a secret with the AWS settings, and a volume that all pods share.
# The nodes speak plaintext to each other, so let a network policy admit only them to port 7000.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wordcount
spec:
  replicas: 3
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}
  selector:
    matchLabels: {app: wordcount}
  template:
    metadata:
      labels: {app: wordcount}
    spec:
      terminationGracePeriodSeconds: 90
      containers:
        - name: wordcount
          image: wordcount:1
          args:
            - -etcd=http://etcd:2379
            - -node=$(POD_IP):7000
            - -generation=$(GENERATION)
            - -allow-plaintext
            - -checkpoint=s3://jobs/wordcount
            - -dir=/data/in
            - -out=/data/out
            - -ui=$(POD_IP):4040
          env:
            - {name: GENERATION, value: "1"}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          envFrom:
            - secretRef: {name: wordcount-aws}
          livenessProbe:
            httpGet: {path: /healthz, port: 4040}
          readinessProbe:
            httpGet: {path: /readyz, port: 4040}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: wordcount-data}
