name: a frozen namespace keeps its pods
now: "2026-11-27T12:00:00Z"
args:
  windows:
    - {start: "2026-11-26T00:00:00Z", end: "2026-12-01T00:00:00Z", namespaces: [shop]}
nodes:
  - name: n1
  - name: n2
pods:
  - {name: web-1, namespace: shop, node: n1, age: 200h}
  - {name: report-1, node: n2, age: 200h}
evicted: [report-1]
refused: {shop/web-1: Vetoed}
---
name: a freeze is over at its end
now: "2026-12-01T00:00:00Z"
args:
  windows:
    - {start: "2026-11-26T00:00:00Z", end: "2026-12-01T00:00:00Z"}
nodes:
  - name: n1
pods:
  - {name: web-1, node: n1}
evicted: [web-1]
---
name: an exempt strategy passes
now: "2026-11-27T12:00:00Z"
args:
  exemptStrategies: [EveryCandidate] # the harness's own
  windows:
    - {start: "2026-11-26T00:00:00Z", end: "2026-12-01T00:00:00Z"}
nodes:
  - name: n1
pods:
  - {name: web-1, node: n1}
evicted: [web-1]
