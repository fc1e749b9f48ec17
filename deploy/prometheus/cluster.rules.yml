# What a cluster's Prometheus records. The global one and the dashboard read only
# these, and none of them grows with the nodes or hosts.
groups:
  # Each shard is counted from the one replica that has applied the most. A sum
  # over leaders would miss a shard during its election, and count it twice if the
  # old leader had been scraped just before. Each rule chooses for itself, because
  # a scrape can land between two rules. The zone is matched too: a node whose zone
  # has changed is scraped twice for as long as any /sd list has the old one.
  - name: lobbynode-counts
    rules:
      - record: cluster:lobbynode_sessions:sum
        expr: >-
          sum by (cluster) (lobbynode_replica_sessions and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_rooms:sum
        expr: >-
          sum by (cluster, state) (lobbynode_replica_rooms and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_instances:sum
        expr: >-
          sum by (cluster, fleet, state) (lobbynode_replica_instances and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_seats:sum
        expr: >-
          sum by (cluster, state) (lobbynode_replica_seats and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_ports:sum
        expr: >-
          sum by (cluster) (lobbynode_replica_ports and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_hosts:sum
        expr: >-
          sum by (cluster, state) (lobbynode_replica_hosts and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_troubled_hosts:sum
        expr: >-
          sum by (cluster) (lobbynode_replica_troubled_hosts and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_hosts_needed:sum
        expr: >-
          sum by (cluster, region) (lobbynode_replica_hosts_needed and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_hosts_serving:sum
        expr: >-
          sum by (cluster, region) (lobbynode_replica_hosts_serving and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_hosts_on_notice:sum
        expr: >-
          sum by (cluster) (lobbynode_replica_hosts_on_notice and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_matches:sum
        expr: >-
          sum by (cluster, phase) (lobbynode_replica_matches and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_room_permits:sum
        expr: >-
          sum by (cluster) (lobbynode_replica_room_permits and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_instance_permits:sum
        expr: >-
          sum by (cluster, fleet) (lobbynode_replica_instance_permits and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_waiting_requests:sum
        expr: >-
          sum by (cluster, fleet) (lobbynode_replica_waiting_requests and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_fleet_rolled_back:sum
        expr: >-
          sum by (cluster, fleet) (lobbynode_replica_fleet_rolled_back and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_fleet_halted:sum
        expr: >-
          sum by (cluster, fleet) (lobbynode_replica_fleet_halted and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_build_matches:sum
        expr: >-
          sum by (cluster, fleet, build) (lobbynode_replica_build_matches and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_build_crashes:sum
        expr: >-
          sum by (cluster, fleet, build) (lobbynode_replica_build_crashes and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_build_missing_results:sum
        expr: >-
          sum by (cluster, fleet, build) (lobbynode_replica_build_missing_results and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_undelivered_webhooks:sum
        expr: >-
          sum by (cluster) (lobbynode_replica_undelivered_webhooks and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_queue_players:sum
        expr: >-
          sum by (cluster, mode) (lobbynode_replica_queue_players and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_queue_players_without_matcher:sum
        expr: >-
          sum by (cluster, mode) (lobbynode_replica_queue_players_without_matcher and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))
      - record: cluster:lobbynode_queue_openings:sum
        expr: >-
          sum by (cluster, mode) (lobbynode_replica_queue_openings and on (cluster, instance, zone, shard)
            topk by (cluster, shard) (1, lobbynode_replica_applied_entries))

  # These come from the control shard's leader: of two claims, the later term's.
  - name: lobbynode-placement
    rules:
      - record: cluster:lobbynode_nodes:sum
        expr: >-
          sum by (cluster, state) (lobbynode_nodes and on (cluster, instance, zone)
            topk by (cluster) (1, lobbynode_raft_term{shard="0"} * lobbynode_raft_leader{shard="0"}))
      - record: cluster:lobbynode_shard_voters:sum
        expr: >-
          sum by (cluster, shard, state) (lobbynode_shard_voters and on (cluster, instance, zone)
            topk by (cluster) (1, lobbynode_raft_term{shard="0"} * lobbynode_raft_leader{shard="0"}))
      - record: cluster:lobbynode_shard_moving:sum
        expr: >-
          sum by (cluster, shard) (lobbynode_shard_moving and on (cluster, instance, zone)
            topk by (cluster) (1, lobbynode_raft_term{shard="0"} * lobbynode_raft_leader{shard="0"}))
      - record: cluster:lobbynode_splitting:sum
        expr: >-
          sum by (cluster) (lobbynode_splitting and on (cluster, instance, zone)
            topk by (cluster) (1, lobbynode_raft_term{shard="0"} * lobbynode_raft_leader{shard="0"}))
      - record: cluster:lobbynode_split_advisable:sum
        expr: >-
          sum by (cluster) (lobbynode_split_advisable and on (cluster, instance, zone)
            topk by (cluster) (1, lobbynode_raft_term{shard="0"} * lobbynode_raft_leader{shard="0"}))

  - name: lobbynode-raft
    rules:
      - record: cluster:lobbynode_shard_busy_seconds:rate1m
        expr: sum by (cluster, shard, work) (rate(lobbynode_shard_busy_seconds_total[1m]))
      - record: cluster:lobbynode_raft_leader:max
        expr: max by (cluster, shard) (lobbynode_raft_leader or 0 * lobbynode_shard_voters)
      - record: cluster:lobbynode_raft_lag_entries:max
        expr: max by (cluster, shard) (lobbynode_raft_lag_entries)
      - record: cluster:lobbynode_raft_outbox_age_seconds:max
        expr: max by (cluster, shard) (lobbynode_raft_outbox_age_seconds)
      - record: cluster:lobbynode_raft_elections_won:rate1m
        expr: sum by (cluster, shard) (rate(lobbynode_raft_elections_won_total[1m]))
      - record: cluster:lobbynode_raft_snapshots:rate1m
        expr: sum by (cluster, shard) (rate(lobbynode_raft_snapshots_total[1m]))
      - record: cluster:lobbynode_raft_commit_seconds:p99
        expr: histogram_quantile(0.99, sum by (cluster, shard, le) (rate(lobbynode_raft_commit_seconds_bucket[1m]))) > 0
      - record: cluster:lobbynode_raft_fsync_seconds:p99
        expr: histogram_quantile(0.99, sum by (cluster, shard, le) (rate(lobbynode_raft_fsync_seconds_bucket[1m]))) > 0
      - record: cluster:lobbynode_replica_moves:rate1m
        expr: sum by (cluster, reason) (rate(lobbynode_replica_moves_total[1m]))

  - name: lobbynode-traffic
    rules:
      - record: cluster:lobbynode_calls:rate1m
        expr: sum by (cluster, method) (rate(lobbynode_call_duration_seconds_count[1m]))
      - record: cluster:lobbynode_login_tokens:rate1m
        expr: sum by (cluster, login, outcome) (rate(lobbynode_login_tokens_total[1m]))
      - record: cluster:lobbynode_call_errors:rate1m
        expr: sum by (cluster, reason) (rate(lobbynode_call_errors_total[1m]))
      - record: cluster:lobbynode_call_duration_seconds:p99
        expr: histogram_quantile(0.99, sum by (cluster, method, le) (rate(lobbynode_call_duration_seconds_bucket[1m]))) > 0
      - record: cluster:lobbynode_sockets:sum
        expr: sum by (cluster) (lobbynode_sockets)
      - record: cluster:lobbynode_sockets:max
        expr: max by (cluster) (lobbynode_sockets)
      - record: cluster:lobbynode_queue_wait_seconds_sum:rate1m
        expr: sum by (cluster, mode) (rate(lobbynode_queue_wait_seconds_sum[1m]))
      - record: cluster:lobbynode_queue_wait_seconds_count:rate1m
        expr: sum by (cluster, mode) (rate(lobbynode_queue_wait_seconds_count[1m]))
      - record: cluster:lobbynode_closed:rate1m
        expr: sum by (cluster, kind, reason) (rate(lobbynode_closed_total[1m]))

  - name: lobbynode-hosts
    rules:
      - record: cluster:lobbynode_ports_in_use:sum
        expr: sum by (cluster) (lobbynode_ports_in_use)
      - record: cluster:lobbynode_ports_capacity:sum
        expr: sum by (cluster) (lobbynode_ports_capacity)
      - record: cluster:lobbynode_fleet_memory_bytes:sum
        expr: sum by (cluster, fleet) (lobbynode_fleet_memory_bytes)
      - record: cluster:lobbynode_fleet_cpu_seconds:rate1m
        expr: sum by (cluster, fleet) (rate(lobbynode_fleet_cpu_seconds_total[1m]))
      - record: cluster:lobbynode_pool_target:max
        expr: max by (cluster, fleet, pool_region) (lobbynode_pool_target)
      - record: cluster:lobbynode_pool_idle:max
        expr: max by (cluster, fleet, pool_region) (lobbynode_pool_idle)
      - record: cluster:lobbynode_pool_starts:rate1m
        expr: sum by (cluster, fleet, pool_region, start) (rate(lobbynode_pool_starts_total[1m]))
      - record: cluster:lobbynode_spawns:rate1m
        expr: sum by (cluster) (rate(lobbynode_spawns_total[1m]))
      - record: cluster:lobbynode_instance_faults:rate1m
        expr: sum by (cluster, reason) (rate(lobbynode_instance_faults_total[1m]))
      - record: cluster:lobbynode_probes:rate1m
        expr: sum by (cluster, result) (rate(lobbynode_probes_total[1m]))
      - record: cluster:lobbynode_latency_probes:rate1m
        expr: sum by (cluster, result) (rate(lobbynode_latency_probes_total[1m]))
      - record: cluster:lobbynode_startup_seconds:p99
        expr: histogram_quantile(0.99, sum by (cluster, le) (rate(lobbynode_startup_seconds_bucket[1m]))) > 0
      - record: cluster:lobbynode_settlement_retries:rate1m
        expr: sum by (cluster) (rate(lobbynode_settlement_retries_total[1m]))
      - record: cluster:lobbynode_control_timeouts:rate1m
        expr: sum by (cluster) (rate(lobbynode_control_timeouts_total[1m]))
      - record: cluster:lobbynode_targets_up:sum
        expr: sum by (cluster, role, zone) (up{job="lobbynode"})
