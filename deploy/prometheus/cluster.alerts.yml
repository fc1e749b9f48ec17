# A critical alert means that players are affected, or that one more failure would do it.
groups:
  - name: lobbynode-alerts
    rules:
      - alert: LobbynodeShardHasNoLeader
        expr: cluster:lobbynode_raft_leader:max == 0
        for: 20s
        labels: {severity: critical}
        annotations:
          summary: "Shard {{ $labels.shard }} of {{ $labels.cluster }} has no leader, and serves nothing."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#a-shard-has-no-leader

      - alert: LobbynodeNodeDown
        expr: sum by (cluster) (cluster:lobbynode_nodes:sum{state=~"down|lost"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A node of {{ $labels.cluster }} is down."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#a-node-is-down

      - alert: LobbynodeShardShortOfVoters
        expr: sum by (cluster, shard) (cluster:lobbynode_shard_voters:sum{state="down"}) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Shard {{ $labels.shard }} of {{ $labels.cluster }} is short of a voter, and is not being healed."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#a-shard-is-short-of-voters

      - alert: LobbynodeMoveStuck
        expr: cluster:lobbynode_shard_moving:sum == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A replica of shard {{ $labels.shard }} of {{ $labels.cluster }} is still moving."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#a-replica-cannot-catch-up

      - alert: LobbynodeShardBusy
        expr: sum by (cluster, shard) (cluster:lobbynode_shard_busy_seconds:rate1m{work="rules"}) > 0.7
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The rules of shard {{ $labels.shard }} of {{ $labels.cluster }} use most of the one core that they can."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#a-shard-is-busy

      - alert: LobbynodeSplitStuck
        expr: cluster:lobbynode_splitting:sum == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The shards of {{ $labels.cluster }} are still splitting."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#a-split-does-not-finish

      - alert: LobbynodeFollowerLagging
        expr: >-
          cluster:lobbynode_raft_lag_entries:max > 1000
          unless on (cluster, shard) cluster:lobbynode_shard_voters:sum{state="down"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Shard {{ $labels.shard }} of {{ $labels.cluster }} has a voter that is up but far behind."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#a-replica-cannot-catch-up

      - alert: LobbynodeLeadersUnstable
        expr: sum by (cluster, shard) (increase(lobbynode_raft_elections_won_total[10m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "Shard {{ $labels.shard }} of {{ $labels.cluster }} keeps changing leader."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#leaders-keep-changing

      - alert: LobbynodeDiskSlow
        expr: >-
          histogram_quantile(0.99, sum by (cluster, instance, le) (rate(lobbynode_raft_fsync_seconds_bucket[5m]))) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} is slow to sync."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#a-disk-is-slow

      - alert: LobbynodeStoreNearlyFull
        expr: lobbynode_store_room_bytes < lobbynode_store_bytes / 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has little room left for builds and files."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#the-store-is-full-or-refuses-writes

      - alert: LobbynodeStoreWritesFail
        expr: rate(lobbynode_store_failed_writes_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The disk or the bucket of {{ $labels.instance }} refuses chunks."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#the-store-is-full-or-refuses-writes

      - alert: LobbynodeStoreShortOfCopies
        expr: lobbynode_store_unsettled == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Some chunks on {{ $labels.instance }} are short of copies."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#chunks-are-short-of-copies-or-damaged

      - alert: LobbynodeChunksDamaged
        expr: increase(lobbynode_store_damaged_chunks_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has found damaged chunks."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#chunks-are-short-of-copies-or-damaged

      - alert: LobbynodeStoreNotCollected
        expr: lobbynode_store_collection_failing == 1
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot delete unused chunks."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#unused-chunks-are-not-deleted

      - alert: LobbynodeOutboxStuck
        expr: cluster:lobbynode_raft_outbox_age_seconds:max > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Shard {{ $labels.shard }} of {{ $labels.cluster }} cannot deliver to another shard."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#messages-between-shards-are-stuck

      - alert: LobbynodeRuleFault
        expr: sum by (cluster) (increase(lobbynode_events_total{event="rule_fault"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A rule failed in {{ $labels.cluster }}."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#a-rule-has-failed

      - alert: LobbynodeOverloaded
        expr: sum by (cluster) (cluster:lobbynode_call_errors:rate1m{reason="overloaded"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} is refusing work."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#calls-are-refused-or-fail

      - alert: LobbynodeCallsFailing
        expr: >-
          sum by (cluster) (cluster:lobbynode_call_errors:rate1m{reason=~"unavailable|internal"})
          > 0.01 * sum by (cluster) (cluster:lobbynode_calls:rate1m)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of calls to {{ $labels.cluster }} fail."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#calls-are-refused-or-fail

      - alert: LobbynodeNoServerFree
        expr: cluster:lobbynode_waiting_requests:sum > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Matches in {{ $labels.cluster }} wait for fleet {{ $labels.fleet }}."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#matches-wait-for-a-server

      - alert: LobbynodeServersFailing
        expr: sum by (cluster, reason) (increase(lobbynode_instance_faults_total[10m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: "Game servers in {{ $labels.cluster }} end in {{ $labels.reason }}."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#game-servers-fail

      - alert: LobbynodeBuildRolledBack
        expr: cluster:lobbynode_fleet_rolled_back:sum > 0
        labels: {severity: warning}
        annotations:
          summary: "The newest build of fleet {{ $labels.fleet }} in {{ $labels.cluster }} is rolled back."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#a-build-is-rolled-back-or-halted

      - alert: LobbynodeRollHalted
        expr: cluster:lobbynode_fleet_halted:sum > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The newest build of fleet {{ $labels.fleet }} in {{ $labels.cluster }} has only ever failed, in some region."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#a-build-is-rolled-back-or-halted

      - alert: LobbynodeResultsMissing
        expr: sum by (cluster) (increase(lobbynode_events_total{event="settlement_missing"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Matches in {{ $labels.cluster }} have ended with no result."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#results-are-missing

      - alert: LobbynodeHostCutOff
        expr: max by (cluster, instance) (lobbynode_agent_connected) == 0
        for: 20s
        labels: {severity: warning}
        annotations:
          summary: "The agent at {{ $labels.instance }} cannot reach {{ $labels.cluster }}."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#a-game-host-is-cut-off

      - alert: LobbynodeHostInTrouble
        expr: max by (cluster, instance) (lobbynode_agent_troubled) == 1
        for: 20s
        labels: {severity: warning}
        annotations:
          summary: "The game host at {{ $labels.instance }} can take no matches."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#a-game-host-is-in-trouble

      - alert: LobbynodeHostsShort
        # A gauge of zero has no series.
        expr: cluster:lobbynode_hosts_needed:sum unless cluster:lobbynode_hosts_serving:sum >= cluster:lobbynode_hosts_needed:sum
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Region "{{ $labels.region }}" needs {{ $value }} game hosts, and has fewer.'
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#a-region-is-short-of-hosts

      - alert: LobbynodeBuildNotFetched
        expr: sum by (cluster, instance) (increase(lobbynode_build_fetch_failures_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The game host at {{ $labels.instance }} cannot fetch a build."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#a-host-cannot-fetch-a-build

      - alert: LobbynodeFilesStuck
        expr: >-
          max by (cluster, instance) (lobbynode_spool_matches) > 0
          unless on (cluster, instance) increase(lobbynode_spool_sent_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The game host at {{ $labels.instance }} cannot send its matches' files."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#a-host-cannot-send-its-files

      - alert: LobbynodeMatcherMissing
        expr: cluster:lobbynode_queue_players_without_matcher:sum > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Players wait for {{ $labels.mode }} in {{ $labels.cluster }}, and its external matcher is not connected."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#an-external-matcher-is-missing

      - alert: LobbynodeWebhooksStuck
        expr: >-
          cluster:lobbynode_undelivered_webhooks:sum > 1000
          or (cluster:lobbynode_undelivered_webhooks:sum > 0
          unless on (cluster) rate(lobbynode_webhook_attempts_total{result="delivered"}[5m]) > 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Results from {{ $labels.cluster }} are not reaching the backend."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#webhooks-are-not-delivered

      - alert: LobbynodeCertificateExpiring
        expr: min by (cluster, instance) (lobbynode_tls_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} has less than 14 days left."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#a-certificate-is-expiring

      - alert: LobbynodeTargetsMissing
        expr: >-
          sum by (cluster) (cluster:lobbynode_targets_up:sum)
          < sum by (cluster) (cluster:lobbynode_nodes:sum{state="up"} or cluster:lobbynode_hosts:sum{state="online"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Some working nodes or hosts of {{ $labels.cluster }} are not scraped."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#prometheus-cannot-see-something

      - alert: LobbynodeNothingScraped
        expr: absent(up{job="lobbynode",role="node"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus can scrape no lobbynode node."
          runbook_url: https://github.com/lobbynode/lobbynode/blob/main/docs/runbook.md#prometheus-cannot-see-something
