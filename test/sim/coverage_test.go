package sim

import (
	"strings"
	"testing"
)

// longRun is the number of seeds from which the rare things must be reached too.
const longRun = 5000

// Each line is a kind, and then the values of it that a run must reach.
const (
	mustReach = `
room: none>waiting waiting>starting waiting>closed starting>waiting starting>matching starting>in_game starting>closed
room: matching>waiting matching>in_game matching>closed in_game>waiting in_game>settling in_game>closed
room: settling>waiting settling>closed closed>none long
room closed: empty wait_timeout game_idle settled closed_by_owner closed_by_admin
room back: ack_timeout canceled member_left queue_timeout settled exited empty_reap accept_timeout left_match
lobby: invited
queue: accepted accepting place_kept filled party
instance: none>spawning spawning>ready spawning>assigning spawning>stopping spawning>closed ready>assigning ready>stopping
instance: ready>closed assigning>allocated assigning>stopping assigning>closed allocated>ready allocated>stopping
instance: allocated>closed stopping>closed closed>none long long_parties borrowed
instance closed: finished exited spawn_failed startup_timeout unresponsive empty_reap max_duration set_match_failed
instance closed: out_of_memory stopped drained preempted host_lost host_unreachable
seat: none>reserved none>connected none>held reserved>connected reserved>held reserved>none connected>held connected>none
seat: held>reserved held>none
kick: session_replaced session_ended seat_released left_match reconnect_cleared
ticket: player spectator reconnect promised
match: none>pending pending>none pending>live pending>finished live>finished forgotten evicted long long_parties
files: waiting stored expired evicted
attach: taken match_not_found
outcome: settled ended settlement_missing revised
cause: aborted canceled finished exited unresponsive empty_reap max_duration stopped preempted host_lost
format: rose
visit: begun match_ended disconnected left_match seat_released seat_timed_out
participant: played no_show abandoned unknown
host: none>online online>unreachable online>lost unreachable>online unreachable>lost lost>online lost>none
region: widened
fleet: steady rolling halted rolled_back removed
build_status: starting on_trial serving halted halted_in_part rolled_back last_good outdated
rollback: by_matches
waiting: max_instances no_host no_resources awaiting_build backing_off
pool: fixed share demand percentage warm_min schedule max_instances no_host yielded
waiting: region_max_instances
build: run repaired stood_in removed
refusal: build_exists build_in_use build_not_found
refusal: room_full room_limit instance_full instance_limit storage_full overloaded room_closed wrong_state already_in_room
refusal: already_in_match not_member no_seat instance_closed version_mismatch host_unreachable session_replaced session_expired
refusal: room_not_found instance_not_found mode_not_found no_reconnect not_owner wrong_password entry_not_allowed
refusal: bad_request request_conflict room_locked
event: room_closed session_replaced instance_closed instance_ready_again match_finished settlement_missing result_conflict
event: host_changed roll_halted player_banned cooldown_begun
recorded: match.started player.declined player.accept_timeout player.no_show player.abandoned
refusal: player_banned cooldown
session: expired kicked shared
lease: lapsed
heartbeat: refused
answer: released early early_then_elected
retry: answered without_view too_old_to_begin outlived_its_answer
budget: answers_of_caller_full answers_of_shard_full
settings: limits sizes build broken_build version fleets modes
shard: stalled
split: once again by_delivery with_messages replayed by_snapshot moved_a_call
delivery: old_layout early to_unborn
election: idle entry_lost entry_committed entry_slipped
snapshot: installed replayed
order: partial lost
input: written
agent: restarts is_cut_off reboots dies stops moves has_trouble`

	mustReachInALongRun = `
room back: aborted finished host_lost max_duration mode_not_found set_match_failed spawn_failed startup_timeout
room back: stopped storage_full unresponsive version_mismatch
instance closed: lobby_lost
cause: lobby_lost
seat: held>connected passed closed_to_newcomers
lobby: watched
kick: instance_full
visit: reconnect_cleared moved
queue: backfill_asks away occupant
room back: attributes_differ entry_not_allowed
refusal: host_not_found banned`
)

func checkCoverage(t *testing.T, reached Coverage, seeds uint64) {
	list := mustReach
	if seeds >= longRun {
		list += mustReachInALongRun
	}
	for line := range strings.Lines(strings.TrimSpace(list)) {
		kind, values, _ := strings.Cut(line, ":")
		for value := range strings.FieldsSeq(values) {
			if reached[kind+" "+value] == 0 {
				t.Errorf("no seed reached %s %s, so nothing there was checked", kind, value)
			}
		}
	}
}
