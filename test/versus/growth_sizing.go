package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// What the projection assumes. assumptions says the same in words.
const (
	heartbeatSeconds = 5.0
	matchSeconds     = 600.0
	matchSize        = 8.0
	// socketBytes is from `make bench-go`.
	socketBytes = 32e3

	nodeCores, nodeBytes  = 16.0, 32e9
	nodeNetwork, nodeDisk = 1.25e9, 500e6
	// headroom is the share of anything that a plan may use.
	headroom  = 0.5
	maxShards = 256
)

var assumptions = []string{
	fmt.Sprintf("A player has a socket of %.0f KB, sends a heartbeat every %.0f s, and logs in once an hour.", socketBytes/1e3, heartbeatSeconds),
	fmt.Sprintf("Every %.0f minutes they form a party of %d, queue, and take seats in a match of %.0f. Starting and stopping its server each cost as much as claiming it.", matchSeconds/60, partySize, matchSize),
	fmt.Sprintf("A node has %.0f cores like those measured, %.0f GB, %.0f Gbit/s and a disk that writes %.0f MB/s. At most %.0f%% of each is used.", nodeCores, nodeBytes/1e9, nodeNetwork*8/1e9, nodeDisk/1e6, headroom*100),
	"Busy cores lie on the line through the two sizes that `sockets` measured.",
	"For shards, the network and the disk, a call costs what it did on three busy nodes, times the rise in total CPU from the smallest cluster to the largest.",
	"A shard bears a call's CPU in proportion to its entries, a third on each replica. A replica can use one core, as it applies entries in order.",
}

// callsPerSecond is how often one player causes each kind of call.
var callsPerSecond = map[string]float64{
	"heartbeat": 1 / heartbeatSeconds,
	"login":     1 / 3600.0,
	"join":      (partySize - 1) / matchSeconds / partySize,
	"leave":     (partySize - 1) / matchSeconds / partySize,
	// These two include the creating and closing of the party's room.
	"queue":    1 / matchSeconds / partySize,
	"unqueue":  1 / matchSeconds / partySize,
	"allocate": 3 / matchSeconds / matchSize,
	"reserve":  1 / matchSeconds,
	"release":  1 / matchSeconds,
}

// sizing is a projection from the findings, and no measurement.
type sizing struct {
	Assumptions []string `json:"assumptions"`
	Plans       []plan   `json:"plans"`
	// Ceilings are what more nodes do not raise, the lowest first.
	Ceilings []bound `json:"ceilings_in_players"`
	// The control shard's is the lower of these. Messages that share an entry cost it nearly
	// as much as those that do not, so entries alone would flatter it.
	ControlByEntries float64 `json:"control_ceiling_by_entries"`
	ControlByRules   float64 `json:"control_ceiling_by_rules"`
}

type plan struct {
	Players int     `json:"players"`
	Calls   float64 `json:"calls_per_s"`
	Cores   float64 `json:"cores"`
	Memory  float64 `json:"memory_gb"`
	Nodes   int     `json:"nodes"`
	// Fullest is what a node has least to spare of.
	Fullest string `json:"fullest"`
	Shards  int    `json:"shards"`
	// Control is the share of its one core that the control shard needs.
	Control float64 `json:"control_load"`
}

type bound struct {
	What  string  `json:"what"`
	Value float64 `json:"value"`
}

func byValue(a, b bound) int { return cmp.Compare(a.Value, b.Value) }

// project returns nil until the four parts that it rests on have run.
func (f findings) project() *sizing {
	if len(f.Calls) == 0 || len(f.Nodes) == 0 || len(f.Players) == 0 || f.Sockets == nil {
		return nil
	}
	spread := max(1, f.Nodes[len(f.Nodes)-1].total().CPU/f.Nodes[0].total().CPU)
	// These are for one player, in a second.
	var calls, byEntries, byRules float64
	var use usage
	for _, c := range f.Calls {
		rate := callsPerSecond[c.Kind]
		cost := c.times(rate * spread)
		calls, use = calls+rate, use.plus(cost)
		byEntries += cost.CPU / 1e6 * c.controlShare() / members
		if c.Kind == "allocate" || c.Kind == "replace" {
			byRules += c.ControlRules / 1e6 / matchSeconds / matchSize
		}
	}
	shardCores, controlCores := use.CPU/1e6/members-byEntries, max(byEntries, byRules)
	most := f.Players[len(f.Players)-1]
	bytes := socketBytes + members*most.Resident*1e6/float64(most.Players)
	fullest := slices.MaxFunc([]bound{
		{"CPU", f.Sockets.perPlayer() / nodeCores}, {"memory", bytes / nodeBytes}, {"network", use.Received / nodeNetwork}, {"disk", use.Written / nodeDisk},
	}, byValue)

	s := &sizing{Assumptions: assumptions, ControlByEntries: 1 / byEntries, ControlByRules: 1 / byRules, Ceilings: []bound{
		{"the control shard", 1 / controlCores}, {fmt.Sprintf("the limit of %d shards", maxShards), maxShards / shardCores},
	}}
	slices.SortFunc(s.Ceilings, byValue)
	for _, players := range []float64{1e4, 1e5, 1e6, 3e6, 1e7} {
		enough := func(each float64) int { return int(math.Ceil(players * each / headroom)) }
		s.Plans = append(s.Plans, plan{
			Players: int(players), Calls: players * calls, Cores: f.Sockets.predict(players), Memory: players * bytes / 1e9,
			Nodes: max(members, enough(fullest.Value)), Fullest: fullest.What,
			Shards: max(defaultShards, enough(shardCores)), Control: players * controlCores,
		})
	}
	return s
}
