apiVersion: descheduler-host.io/v1alpha1
kind: DeschedulerStrategy
metadata:
  name: stuck-unready
spec:
  podFilter:
    namespaces: {exclude: [kube-system]}
  when: >-
    pod.phase == 'Running' && pod.conditions.exists(c,
    c.type == 'Ready' && c.status == 'False' && c.lastTransitionTime != null &&
    now - timestamp(c.lastTransitionTime) > duration('30m'))
  reason: not ready for over 30 minutes
  intent: Restart
