apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
webhooks:
  - name: RightSize
    url: http://127.0.0.1:8080/
    maxEvictionsPerCycle: 3
    objects:
      vpas:
        apiVersion: autoscaling.k8s.io/v1
        kind: VerticalPodAutoscaler
        fields: [spec.targetRef, spec.updatePolicy.updateMode, status.recommendation]
      hpas:
        apiVersion: autoscaling/v2
        kind: HorizontalPodAutoscaler
        fields: [spec.scaleTargetRef, spec.maxReplicas, status.desiredReplicas]
safety:
  ledger: kube-system/descheduler-right-size
profiles:
  - name: main
    plugins:
      deschedule:
        enabled: [RightSize]
