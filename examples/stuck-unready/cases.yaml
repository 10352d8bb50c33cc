name: only a pod that has been unready for long restarts
nodes:
  - name: n1
  - name: n2
pods:
  - {name: stuck-1, node: n1, ready: false, age: 31m}
  - {name: starting-1, node: n1, ready: false, age: 29m}
  - {name: healthy-1, node: n2, age: 100h}
  - {name: dns-1, namespace: kube-system, node: n2, ready: false, age: 100h}
evicted: [stuck-1]
