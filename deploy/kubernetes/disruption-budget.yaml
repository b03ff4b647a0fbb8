apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: enricher
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: enricher}
