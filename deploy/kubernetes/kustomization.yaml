apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [deployment.yaml, disruption-budget.yaml]

# Where you pushed the result of "make image".
images:
  - name: enricher
    newName: registry.example.com/enricher
    newTag: set-me

# A change here gives the map a new name, and so replaces the pods.
configMapGenerator:
  - name: enricher
    literals:
      - ENRICHER_BROKERS=kafka:9092
      - ENRICHER_GROUP=geo-enricher
      - ENRICHER_INPUT_TOPICS=user-tracking
      - ENRICHER_OUTPUT_TOPIC=user-tracking-enriched
      - ENRICHER_LOG_FORMAT=json
