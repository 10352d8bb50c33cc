# For `promtool test rules`. The test adds the release's labels to each series.
# `healthy` is the input of every case, less the series that the case gives itself.
healthy:
  descheduler_leader: 1x120
  descheduler_leader{pod="standby"}: 0x120
  descheduler_interval_seconds: 300x120
  descheduler_last_success_timestamp_seconds: 0+60x120
  descheduler_last_success_timestamp_seconds{pod="standby"}: 0x120
  descheduler_strategy_errors_total{strategy="Hook", profile="main"}: 0x10 1x110
  descheduler_policy_valid: 1x10 0 0 1x108
  descheduler_cache_age_seconds: 20x120
  descheduler_gated_pods: 0x10 3 0x109
  descheduler_missed_landings_total: 0x10 2x110
  descheduler_paused: 0x10 1x30 0x80
  descheduler_cluster_unhealthy: 0x10 1x5 0x105
  descheduler_longest_held_eviction_seconds: 0x10 60+60x3 0x105
  descheduler_guarded_evictions_total{result="held"}: 0+5x120
  descheduler_guarded_evictions_total{result="unhelped"}: 0+1x120
  descheduler_guarded_evictions_total{result="overdue"}: 0x120
faults:
  DeschedulerNoLeader: {series: {descheduler_leader: 1x20 stale}, quiet: 30m, firing: 32m}
  DeschedulerNoSuccessfulRun:
    series: {descheduler_last_success_timestamp_seconds: 0+60x20 1200x100}
    quiet: 44m
    firing: 47m
  DeschedulerStrategyFailing:
    series:
      descheduler_strategy_errors_total{strategy="Hook", profile="main"}: 0x40 1x4 2x4 3x4 4x60
    quiet: 49m
    firing: 53m
  DeschedulerPolicyInvalid: {series: {descheduler_policy_valid: 1x20 0x100}, quiet: 25m, firing: 27m}
  DeschedulerCacheStale:
    series: {descheduler_cache_age_seconds: 0x20 60+60x100}
    quiet: 30m
    firing: 32m
  DeschedulerClusterUnhealthy:
    series: {descheduler_cluster_unhealthy: 0x20 1x100}
    quiet: 30m
    firing: 32m
  DeschedulerPaused: {series: {descheduler_paused: 0x20 1x100}, quiet: 80m, firing: 82m}
  DeschedulerPodsGated: {series: {descheduler_gated_pods: 0x20 1x100}, quiet: 25m, firing: 27m}
  DeschedulerMissedLandings:
    series: {descheduler_missed_landings_total: 0x60 1+1x59}
    quiet: 63m
    firing: 66m
  DeschedulerDrainHeld:
    series: {descheduler_longest_held_eviction_seconds: 0x20 60+60x9 0x90}
    quiet: 25m
    firing: 27m
  DeschedulerGuardGaveUp:
    series:
      descheduler_guarded_evictions_total{result="overdue"}: 0x20 1x100
    quiet: 20m
    firing: 22m
