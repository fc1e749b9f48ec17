# promtool test rules alerts.yml
# In each test the cluster "bad" must raise the alert, and the cluster "ok" must not.
rule_files:
  - ../../../deploy/prometheus/cluster.rules.yml
  - ../../../deploy/prometheus/cluster.alerts.yml
  - ../../../deploy/prometheus/global.rules.yml
evaluation_interval: 10s
group_eval_order: [lobbynode-counts, lobbynode-placement, lobbynode-raft, lobbynode-traffic, lobbynode-hosts, lobbynode-alerts, lobbynode-global]
tests:
  - name: an election is not an outage, but a shard with no replica left is
    interval: 10s
    input_series:
      - {series: 'lobbynode_raft_term{cluster="bad",instance="n",shard="0"}', values: "2x100"}
      - {series: 'lobbynode_raft_leader{cluster="bad",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_shard_voters{cluster="bad",instance="n",shard="1",state="down"}', values: "3x9"}
      - {series: 'lobbynode_raft_leader{cluster="bad",instance="n",shard="2"}', values: "0x9"}
      - {series: 'lobbynode_raft_leader{cluster="ok",instance="n",shard="1"}', values: "1x4 0 0"}
    promql_expr_test:
      - eval_time: 1m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeShardHasNoLeader",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 2}]

  - name: a restart is not an outage, and a node that is lost is still down
    interval: 10s
    input_series:
      - {series: 'lobbynode_raft_term{cluster="bad",instance="n",shard="0"}', values: "2x100"}
      - {series: 'lobbynode_raft_leader{cluster="bad",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_raft_term{cluster="ok",instance="n",shard="0"}', values: "2x100"}
      - {series: 'lobbynode_raft_leader{cluster="ok",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_nodes{cluster="bad",instance="n",state="down"}', values: "1x6 0x9"}
      - {series: 'lobbynode_nodes{cluster="bad",instance="n",state="lost"}', values: "0x6 1x9"}
      - {series: 'lobbynode_nodes{cluster="ok",instance="n",state="down"}', values: "0x5 1x9"}
    promql_expr_test:
      - eval_time: 90s
        expr: count by (cluster) (ALERTS{alertname="LobbynodeNodeDown",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: healing has ten minutes
    interval: 10s
    input_series:
      - {series: 'lobbynode_raft_term{cluster="bad",instance="n",shard="0"}', values: "2x100"}
      - {series: 'lobbynode_raft_leader{cluster="bad",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_raft_term{cluster="ok",instance="n",shard="0"}', values: "2x100"}
      - {series: 'lobbynode_raft_leader{cluster="ok",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_shard_voters{cluster="bad",instance="n",shard="1",state="down"}', values: "1x70"}
      - {series: 'lobbynode_shard_voters{cluster="ok",instance="n",shard="1",state="down"}', values: "0x20 1x50"}
    promql_expr_test:
      - eval_time: 11m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeShardShortOfVoters",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: a move has fifteen minutes
    interval: 10s
    input_series:
      - {series: 'lobbynode_raft_term{cluster="bad",instance="n",shard="0"}', values: "2x100"}
      - {series: 'lobbynode_raft_leader{cluster="bad",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_raft_term{cluster="ok",instance="n",shard="0"}', values: "2x100"}
      - {series: 'lobbynode_raft_leader{cluster="ok",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_shard_moving{cluster="bad",instance="n",shard="1"}', values: "1x100"}
      - {series: 'lobbynode_shard_moving{cluster="ok",instance="n",shard="1"}', values: "0x20 1x80"}
    promql_expr_test:
      - eval_time: 16m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeMoveStuck",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: a split has ten minutes
    interval: 10s
    input_series:
      - {series: 'lobbynode_raft_term{cluster="bad",instance="n",shard="0"}', values: "2x100"}
      - {series: 'lobbynode_raft_leader{cluster="bad",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_raft_term{cluster="ok",instance="n",shard="0"}', values: "2x100"}
      - {series: 'lobbynode_raft_leader{cluster="ok",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_splitting{cluster="bad",instance="n"}', values: "1x100"}
      - {series: 'lobbynode_splitting{cluster="ok",instance="n"}', values: "0x20 1x80"}
    promql_expr_test:
      - eval_time: 11m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeSplitStuck",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: only a shard's rules are bound to one core
    interval: 10s
    input_series:
      - {series: 'lobbynode_shard_busy_seconds_total{cluster="bad",instance="n",shard="1",work="rules"}', values: "0+8x100"}
      - {series: 'lobbynode_shard_busy_seconds_total{cluster="ok",instance="n",shard="1",work="rules"}', values: "0+5x100"}
      - {series: 'lobbynode_shard_busy_seconds_total{cluster="ok",instance="n",shard="1",work="queries"}', values: "0+9x100"}
    promql_expr_test:
      - eval_time: 12m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeShardBusy",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: a dead voter is another alert
    interval: 10s
    input_series:
      - {series: 'lobbynode_raft_term{cluster="ok",instance="n",shard="0"}', values: "2x100"}
      - {series: 'lobbynode_raft_leader{cluster="ok",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_raft_lag_entries{cluster="bad",instance="n",shard="1"}', values: "2000x40"}
      - {series: 'lobbynode_raft_lag_entries{cluster="ok",instance="n",shard="1"}', values: "2000x40"}
      - {series: 'lobbynode_shard_voters{cluster="ok",instance="n",shard="1",state="down"}', values: "1x40"}
    promql_expr_test:
      - eval_time: 6m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeFollowerLagging",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: a rolling restart is not instability
    interval: 10s
    input_series:
      - {series: 'lobbynode_raft_elections_won_total{cluster="bad",instance="n",shard="1"}', values: "0+1x30"}
      - {series: 'lobbynode_raft_elections_won_total{cluster="ok",instance="n",shard="1"}', values: "0+1x6 6x24"}
    promql_expr_test:
      - eval_time: 5m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeLeadersUnstable",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: one sync in a thousand may be slow
    interval: 10s
    input_series:
      - {series: 'lobbynode_raft_fsync_seconds_bucket{cluster="bad",instance="n",le="0.064"}', values: "0+900x45"}
      - {series: 'lobbynode_raft_fsync_seconds_bucket{cluster="bad",instance="n",le="0.512"}', values: "0+1000x45"}
      - {series: 'lobbynode_raft_fsync_seconds_bucket{cluster="bad",instance="n",le="+Inf"}', values: "0+1000x45"}
      - {series: 'lobbynode_raft_fsync_seconds_bucket{cluster="ok",instance="n",le="0.064"}', values: "0+999x45"}
      - {series: 'lobbynode_raft_fsync_seconds_bucket{cluster="ok",instance="n",le="0.512"}', values: "0+1000x45"}
      - {series: 'lobbynode_raft_fsync_seconds_bucket{cluster="ok",instance="n",le="+Inf"}', values: "0+1000x45"}
    promql_expr_test:
      - eval_time: 7m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeDiskSlow",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: a busy outbox is not a stuck one
    interval: 10s
    input_series:
      - {series: 'lobbynode_raft_outbox_age_seconds{cluster="bad",instance="n",shard="1"}', values: "0+10x12"}
      - {series: 'lobbynode_raft_outbox_age_seconds{cluster="ok",instance="n",shard="1"}', values: "2x12"}
    promql_expr_test:
      - eval_time: 2m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeOutboxStuck",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: one fault is enough
    interval: 10s
    input_series:
      - {series: 'lobbynode_events_total{cluster="bad",instance="n",event="rule_fault"}', values: "0 0 1x6"}
      - {series: 'lobbynode_events_total{cluster="ok",instance="n",event="room_closed"}', values: "0+9x6"}
    promql_expr_test:
      - eval_time: 1m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeRuleFault",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: one burst is not overload
    interval: 10s
    input_series:
      - {series: 'lobbynode_call_errors_total{cluster="bad",instance="n",reason="overloaded"}', values: "0+1x20"}
      - {series: 'lobbynode_call_errors_total{cluster="ok",instance="n",reason="overloaded"}', values: "0x12 500x8"}
    promql_expr_test:
      - eval_time: 3m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeOverloaded",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: a refusal by the rules is no failure
    interval: 10s
    input_series:
      - {series: 'lobbynode_call_duration_seconds_count{cluster="bad",instance="n"}', values: "0+1000x40"}
      - {series: 'lobbynode_call_duration_seconds_count{cluster="ok",instance="n"}', values: "0+1000x40"}
      - {series: 'lobbynode_call_errors_total{cluster="bad",instance="n",reason="unavailable"}', values: "0+20x40"}
      - {series: 'lobbynode_call_errors_total{cluster="ok",instance="n",reason="unavailable"}', values: "0+5x40"}
      - {series: 'lobbynode_call_errors_total{cluster="ok",instance="n",reason="room_full"}', values: "0+500x40"}
    promql_expr_test:
      - eval_time: 6m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeCallsFailing",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: a rollback is news at once, and a halt once it lasts
    interval: 10s
    input_series:
      - {series: 'lobbynode_replica_applied_entries{cluster="bad",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_replica_applied_entries{cluster="ok",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_replica_fleet_rolled_back{cluster="bad",instance="n",shard="0",fleet="f"}', values: "0x20 1x20"}
      - {series: 'lobbynode_replica_fleet_rolled_back{cluster="ok",instance="n",shard="0",fleet="f"}', values: "1x10 0x30"}
      - {series: 'lobbynode_replica_fleet_halted{cluster="bad",instance="n",shard="0",fleet="f"}', values: "1x40"}
      - {series: 'lobbynode_replica_fleet_halted{cluster="ok",instance="n",shard="0",fleet="f"}', values: "0x20 1x20"}
    promql_expr_test:
      - eval_time: 4m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeBuildRolledBack",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]
      - eval_time: 4m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeRollHalted",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: a line that clears is fine
    interval: 10s
    input_series:
      - {series: 'lobbynode_replica_applied_entries{cluster="bad",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_replica_applied_entries{cluster="ok",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_replica_waiting_requests{cluster="bad",instance="n",shard="0",fleet="f"}', values: "1x40"}
      - {series: 'lobbynode_replica_waiting_requests{cluster="ok",instance="n",shard="0",fleet="f"}', values: "9x20 0 9x20"}
    promql_expr_test:
      - eval_time: 6m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeNoServerFree",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: one bad start is not a pattern
    interval: 10s
    input_series:
      - {series: 'lobbynode_instance_faults_total{cluster="bad",instance="n",reason="spawn_failed"}', values: "0+1x12"}
      - {series: 'lobbynode_instance_faults_total{cluster="ok",instance="n",reason="spawn_failed"}', values: "0 1x12"}
    promql_expr_test:
      - eval_time: 2m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeServersFailing",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: an old loss is not news
    interval: 10s
    input_series:
      - {series: 'lobbynode_events_total{cluster="bad",instance="n",event="settlement_missing"}', values: "0 0 1x6"}
      - {series: 'lobbynode_events_total{cluster="ok",instance="n",event="settlement_missing"}', values: "5x6"}
    promql_expr_test:
      - eval_time: 1m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeResultsMissing",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: an agent may change nodes
    interval: 10s
    input_series:
      - {series: 'lobbynode_agent_connected{cluster="bad",instance="n"}', values: "0x6"}
      - {series: 'lobbynode_agent_connected{cluster="ok",instance="n"}', values: "1x5 0"}
    promql_expr_test:
      - eval_time: 1m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeHostCutOff",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: a host may be in trouble for a moment
    interval: 10s
    input_series:
      - {series: 'lobbynode_agent_troubled{cluster="bad",instance="n"}', values: "1x6"}
      - {series: 'lobbynode_agent_troubled{cluster="ok",instance="n"}', values: "0x5 1"}
    promql_expr_test:
      - eval_time: 1m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeHostInTrouble",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: a machine takes a while to start
    interval: 1m
    input_series:
      - {series: 'cluster:lobbynode_hosts_needed:sum{cluster="bad",region="eu"}', values: "3x20"}
      - {series: 'cluster:lobbynode_hosts_serving:sum{cluster="bad",region="eu"}', values: "2x20"}
      - {series: 'cluster:lobbynode_hosts_needed:sum{cluster="bad",region="us"}', values: "1x20"}
      - {series: 'cluster:lobbynode_hosts_needed:sum{cluster="ok",region="eu"}', values: "3x20"}
      - {series: 'cluster:lobbynode_hosts_serving:sum{cluster="ok",region="eu"}', values: "2x5 3x14"}
    promql_expr_test:
      - eval_time: 18m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeHostsShort",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 2}]

  - name: a busy host always has files on their way
    interval: 1m
    input_series:
      - {series: 'lobbynode_spool_matches{cluster="bad",instance="n"}', values: "2x20"}
      - {series: 'lobbynode_spool_matches{cluster="ok",instance="n"}', values: "2x20"}
      - {series: 'lobbynode_spool_sent_total{cluster="bad",instance="n"}', values: "7x20"}
      - {series: 'lobbynode_spool_sent_total{cluster="ok",instance="n"}', values: "0+1x20"}
    promql_expr_test:
      - eval_time: 20m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeFilesStuck",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: a download may fail for a while
    interval: 10s
    input_series:
      - {series: 'lobbynode_build_fetch_failures_total{cluster="bad",instance="n"}', values: "0+1x40"}
      - {series: 'lobbynode_build_fetch_failures_total{cluster="ok",instance="n"}', values: "0+1x10 10x30"}
    promql_expr_test:
      - eval_time: 6m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeBuildNotFetched",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: a matcher that restarts, and one that stays away
    interval: 10s
    input_series:
      - {series: 'lobbynode_replica_applied_entries{cluster="bad",instance="n",shard="0"}', values: "1x30"}
      - {series: 'lobbynode_replica_applied_entries{cluster="ok",instance="n",shard="0"}', values: "1x30"}
      - {series: 'lobbynode_replica_queue_players_without_matcher{cluster="bad",instance="n",shard="0",mode="m"}', values: "3x30"}
      - {series: 'lobbynode_replica_queue_players_without_matcher{cluster="ok",instance="n",shard="0",mode="m"}', values: "0x15 3x15"}
    promql_expr_test:
      - eval_time: 3m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeMatcherMissing",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: some are always on their way
    interval: 10s
    input_series:
      - {series: 'lobbynode_replica_applied_entries{cluster="bad",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_replica_applied_entries{cluster="ok",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_replica_undelivered_webhooks{cluster="bad",instance="n",shard="0"}', values: "3x40"}
      - {series: 'lobbynode_replica_undelivered_webhooks{cluster="ok",instance="n",shard="0"}', values: "3x40"}
      - {series: 'lobbynode_webhook_attempts_total{cluster="bad",instance="n",result="failed"}', values: "0+1x40"}
      - {series: 'lobbynode_webhook_attempts_total{cluster="ok",instance="n",result="delivered"}', values: "0+1x40"}
    promql_expr_test:
      - eval_time: 6m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeWebhooksStuck",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: the store's passing troubles, and its lasting ones
    interval: 1m
    input_series:
      - {series: 'lobbynode_store_bytes{cluster="bad",instance="n"}', values: "1000x200"}
      - {series: 'lobbynode_store_bytes{cluster="ok",instance="n"}', values: "1000x200"}
      - {series: 'lobbynode_store_room_bytes{cluster="bad",instance="n"}', values: "50x200"}
      - {series: 'lobbynode_store_room_bytes{cluster="ok",instance="n"}', values: "500x200"}
      - {series: 'lobbynode_store_failed_writes_total{cluster="bad",instance="n"}', values: "0+1x200"}
      - {series: 'lobbynode_store_failed_writes_total{cluster="ok",instance="n"}', values: "0x170 1x30"}
      - {series: 'lobbynode_store_unsettled{cluster="bad",instance="n"}', values: "1x200"}
      - {series: 'lobbynode_store_unsettled{cluster="ok",instance="n"}', values: "0x150 1x50"}
      - {series: 'lobbynode_store_damaged_chunks_total{cluster="bad",instance="n"}', values: "0x180 1x20"}
      - {series: 'lobbynode_store_damaged_chunks_total{cluster="ok",instance="n"}', values: "0 1x200"}
      - {series: 'lobbynode_store_collection_failing{cluster="bad",instance="n"}', values: "1x200"}
      - {series: 'lobbynode_store_collection_failing{cluster="ok",instance="n"}', values: "0x100 1x100"}
    promql_expr_test:
      - eval_time: 190m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeStoreNearlyFull",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]
      - eval_time: 190m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeStoreWritesFail",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]
      - eval_time: 190m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeStoreShortOfCopies",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]
      - eval_time: 190m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeChunksDamaged",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]
      - eval_time: 190m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeStoreNotCollected",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: 13 days left, and 15
    interval: 10s
    input_series:
      - {series: 'lobbynode_tls_certificate_expiry_timestamp_seconds{cluster="bad",instance="n"}', values: "1123200"}
      - {series: 'lobbynode_tls_certificate_expiry_timestamp_seconds{cluster="ok",instance="n"}', values: "1296000"}
    promql_expr_test:
      - eval_time: 0s
        expr: count by (cluster) (ALERTS{alertname="LobbynodeCertificateExpiring",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: a host that has gone needs no scraping
    interval: 10s
    input_series:
      - {series: 'lobbynode_raft_term{cluster="bad",instance="n",shard="0"}', values: "2x100"}
      - {series: 'lobbynode_raft_leader{cluster="bad",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_raft_term{cluster="ok",instance="n",shard="0"}', values: "2x100"}
      - {series: 'lobbynode_raft_leader{cluster="ok",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_replica_applied_entries{cluster="bad",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_replica_applied_entries{cluster="ok",instance="n",shard="0"}', values: "1x100"}
      - {series: 'lobbynode_nodes{cluster="bad",instance="n",state="up"}', values: "1x40"}
      - {series: 'up{job="lobbynode",cluster="bad",instance="n",role="node"}', values: "1x40"}
      - {series: 'lobbynode_nodes{cluster="ok",instance="n",state="up"}', values: "1x40"}
      - {series: 'up{job="lobbynode",cluster="ok",instance="n",role="node"}', values: "1x40"}
      - {series: 'lobbynode_replica_hosts{cluster="bad",instance="n",shard="0",state="online"}', values: "1x40"}
      - {series: 'lobbynode_replica_hosts{cluster="ok",instance="n",shard="0",state="lost"}', values: "1x40"}
    promql_expr_test:
      - eval_time: 6m
        expr: count by (cluster) (ALERTS{alertname="LobbynodeTargetsMissing",alertstate="firing"})
        exp_samples: [{labels: '{cluster="bad"}', value: 1}]

  - name: agents alone are not enough
    interval: 10s
    input_series:
      - {series: 'up{job="lobbynode",role="node"}', values: "1x12 0x12"}
      - {series: 'up{job="lobbynode",role="agent"}', values: "1x24"}
    promql_expr_test:
      - eval_time: 2m
        expr: count(ALERTS{alertname="LobbynodeNothingScraped",alertstate="firing"})
        exp_samples: []
      - eval_time: 4m
        expr: count(ALERTS{alertname="LobbynodeNothingScraped",alertstate="firing"})
        exp_samples: [{value: 1}]

  - name: a cluster's Prometheus stops answering
    interval: 10s
    input_series:
      - {series: 'up{job="lobbynode-federation",instance="bad"}', values: "0x12"}
      - {series: 'up{job="lobbynode-federation",instance="ok"}', values: "1x11 0"}
    promql_expr_test:
      - eval_time: 2m
        expr: count by (instance) (ALERTS{alertname="LobbynodeClusterUnreachable",alertstate="firing"})
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
