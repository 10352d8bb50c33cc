# A plain Prometheus rule file. The chart narrows job="descheduler-host" to its own release.
groups:
  - name: descheduler-host
    rules:
      - alert: DeschedulerNoLeader
        expr: absent(descheduler_leader{job="descheduler-host"} == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No replica of the descheduler is running cycles.
          description: Check that its pods run, are scraped and may use their Lease.
      - alert: DeschedulerNoSuccessfulRun
        expr: >-
          time() - max(descheduler_last_success_timestamp_seconds{job="descheduler-host"})
          > 3 * max(descheduler_interval_seconds{job="descheduler-host"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No run of the descheduler has ended without an error for three intervals.
          description: The leader's log and /api/v1/runs give the cause.
      - alert: DeschedulerStrategyFailing
        expr: >-
          sum by (profile, strategy)
          (increase(descheduler_strategy_errors_total{job="descheduler-host", strategy!="", profile!="(teams)"}[30m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.strategy }} keeps failing in the profile {{ $labels.profile }}."
          description: The leader's log and /api/v1/webhooks give the cause.
      - alert: DeschedulerPolicyInvalid
        expr: min(descheduler_policy_valid{job="descheduler-host"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The descheduler cannot use its policy, and will not come up after a restart.
          description: /api/v1/status names the line at fault.
      - alert: DeschedulerCacheStale
        expr: max(descheduler_cache_age_seconds{job="descheduler-host"} > 300)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The descheduler's view of the cluster is more than five minutes old.
          description: Check that it can reach the API server, and may list and watch.
      - alert: DeschedulerClusterUnhealthy
        expr: max(descheduler_cluster_unhealthy{job="descheduler-host"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: So many nodes are unready that the descheduler moves no healthy pod.
          description: It goes on by itself once at most safety.maxUnreadyNodes are unready.
      - alert: DeschedulerPaused
        expr: max(descheduler_paused{job="descheduler-host"}) == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Evictions have been paused for an hour.
          description: /api/v1/status says by whom and why. `descheduler-host resume` ends it.
      - alert: DeschedulerPodsGated
        expr: max(descheduler_gated_pods{job="descheduler-host"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Pods cannot be scheduled, because the descheduler has not removed its gate.
          description: The log gives the cause. `descheduler-host cleanup` removes the gates.
      - alert: DeschedulerMissedLandings
        expr: sum(increase(descheduler_missed_landings_total{job="descheduler-host"}[1h])) >= 5
        labels: {severity: info}
        annotations:
          summary: Replacements keep landing on other nodes than the descheduler chose.
          description: With steering on, check that the API server calls its admission webhook.
      - alert: DeschedulerDrainHeld
        expr: max(descheduler_longest_held_eviction_seconds{job="descheduler-host"}) > 300
        labels: {severity: warning}
        annotations:
          summary: The guard has held another tool's eviction for five minutes.
          description: >-
            The tool's log says what it waits for. It is let through at moves.timeout, or after
            `descheduler-host pause`.
      - alert: DeschedulerGuardGaveUp
        expr: >-
          sum(increase(descheduler_guarded_evictions_total{job="descheduler-host", result=~"failed|overdue"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The guard let an eviction through before it was safe, so a workload may have been down.
          description: "`descheduler-host history` names the pod and the cause."
