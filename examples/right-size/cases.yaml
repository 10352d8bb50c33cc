name: pods outside the bounds restart, unless their VPA only advises or their HPA is at its most
webhook:
  objects:
    vpas:
      apiVersion: autoscaling.k8s.io/v1
      kind: VerticalPodAutoscaler
      fields: [spec.targetRef, spec.updatePolicy.updateMode, status.recommendation]
    hpas:
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      fields: [spec.scaleTargetRef, spec.maxReplicas, status.desiredReplicas]
nodes:
  - name: n1
  - name: n2
pods:
  - {name: starved-1, node: n1, cpu: 100m, memory: 1Gi}
  - {name: starved-2, node: n2, cpu: 250m, memory: 1Gi}
  - {name: wasteful-1, node: n1, cpu: 500m, memory: 4Gi}
  - {name: advised-1, node: n1, cpu: 100m, memory: 1Gi}
  - {name: busy-1, node: n2, cpu: 100m, memory: 1Gi}
  - {name: new-1, node: n2, cpu: 100m, memory: 1Gi}
  - {name: starved-1, namespace: other, node: n2, cpu: 100m, memory: 1Gi}
objects:
  - &vpa
    apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata: {namespace: default, name: starved}
    spec: {targetRef: {kind: ReplicaSet, name: starved}, updatePolicy: &initial {updateMode: Initial}}
    status:
      recommendation:
        containerRecommendations:
          - containerName: app
            lowerBound: {cpu: 250m, memory: 262144k}
            target: {cpu: 500m, memory: 1Gi}
            upperBound: {cpu: "1", memory: "2147483648"}
  - <<: *vpa
    metadata: {namespace: default, name: wasteful}
    spec: {targetRef: {kind: ReplicaSet, name: wasteful}, updatePolicy: *initial}
  - <<: *vpa
    metadata: {namespace: default, name: advised}
    spec: {targetRef: {kind: ReplicaSet, name: advised}, updatePolicy: {updateMode: "Off"}}
  - <<: *vpa
    metadata: {namespace: default, name: busy}
    spec: {targetRef: {kind: ReplicaSet, name: busy}, updatePolicy: *initial}
  - <<: *vpa
    metadata: {namespace: default, name: new}
    spec: {targetRef: {kind: ReplicaSet, name: new}, updatePolicy: *initial}
    status: {}
  - &hpa
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {namespace: default, name: busy}
    spec: {scaleTargetRef: {kind: ReplicaSet, name: busy}, maxReplicas: 1}
    status: {desiredReplicas: 1}
  - <<: *hpa
    metadata: {namespace: default, name: wasteful}
    spec: {scaleTargetRef: {kind: ReplicaSet, name: wasteful}, maxReplicas: 5}
evicted: [starved-1, wasteful-1]
