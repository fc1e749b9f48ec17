// Package hosting is how hosts are found by those who choose one: fleets, and the
// matcher. It is part of lobbynode's implementation, not its public API.
package hosting

import (
	"math"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

const (
	// Every host has its region in this one.
	locatedIn fsm.Field = "located in"
	// A host has these while it is in service and not draining.
	open        fsm.Field = "open"
	region      fsm.Field = "region"
	label       fsm.Field = "label"
	agentFormat fsm.Field = "agent format"
	// If it answers latency probes, it has its region in this one too.
	probedIn fsm.Field = "probed in"
	// With them it has the roots of the pushed builds that it has, and "" if it runs programs
	// of its own; and those that it lacks, and "" if it fetches any.
	runs   fsm.Field = "runs"
	awaits fsm.Field = "awaits"
	// It has the rest while it has room too, under its region and under none.
	roomIn fsm.Field = "room in"
)

// What a host with room has left to reserve.
func memoryLeft() fsm.Field { return fsm.Measure("memory left") }
func coresLeft() fsm.Field  { return fsm.Measure("millicores left") }

// rankIn is a field for each region, so that a search steps over no other region's hosts.
func rankIn(region string) fsm.Field { return "rank in " + fsm.Field(region) }

// Index gives a host's terms.
func Index(h *pb.Host, add func(fsm.Term)) {
	add(locatedIn.Is(h.Region))
	if !h.Open() {
		return
	}
	add(open.Holds())
	add(region.Is(h.Region))
	if h.ProbePort != 0 {
		add(probedIn.Is(h.Region))
	}
	add(agentFormat.Equals(int64(h.AgentFormat)))
	for _, l := range h.Labels {
		add(label.Is(l))
	}
	indexBuilds(h, add)
	if !h.HasRoom() {
		return
	}
	left := h.Unreserved()
	add(memoryLeft().Equals(left.Memory))
	add(coresLeft().Equals(left.Millicores))
	add(roomIn.Is(""))
	add(rankIn("").Equals(rank(h)))
	if h.Region != "" {
		add(roomIn.Is(h.Region))
		add(rankIn(h.Region).Equals(rank(h)))
	}
}

func indexBuilds(h *pb.Host, add func(fsm.Term)) {
	if !h.BuildsOnly {
		add(runs.Is(""))
	}
	if h.AllowsBuilds {
		add(awaits.Is(""))
	}
	for _, root := range h.Builds {
		add(runs.Is(root))
	}
	for _, root := range h.AwaitedBuilds {
		add(awaits.Is(root))
	}
}

func rank(h *pb.Host) int64 { return -int64(h.Instances) }

// All selects every host of a region, or with none of any.
func All(region string) *fsm.Query { return fsm.Select(key.HostTag).Filter(locatedIn, region) }

// WithRoom selects the hosts that have room and an agent of at least some format, in
// a region or with none in any. The fullest comes first.
func WithRoom(region string, format uint32) *fsm.Query {
	q := fsm.Select(key.HostTag).Where(roomIn.Is(region)).OrderBy(rankIn(region), false)
	if format > 0 {
		q.Between(agentFormat, int64(format), math.MaxUint32)
	}
	return q
}

// Fitting narrows a query of [WithRoom] to the hosts that have this much left to reserve.
func Fitting(q *fsm.Query, memory, millicores int64) *fsm.Query {
	if memory > 0 {
		q.Between(memoryLeft(), memory, math.MaxInt64)
	}
	if millicores > 0 {
		q.Between(coresLeft(), millicores, math.MaxInt64)
	}
	return q
}

// Taking selects the hosts of a region, or of [pb.Anywhere], that would take an instance of a build,
// in the order of [WithRoom].
func Taking(where string, b *pb.Build) *fsm.Query {
	ranked := where
	if where == pb.Anywhere {
		ranked = ""
	}
	q := Fitting(WithRoom(ranked, 0), b.Settings.Memory, b.Settings.Millicores).Where(Runs(b.Root))
	if where == "" {
		q.Where(region.Is(""))
	}
	return ofKind(q, b)
}

// Suiting selects the open hosts of a region, or of [pb.Anywhere], that would take an instance of a
// build if they had room.
func Suiting(where string, b *pb.Build) *fsm.Query {
	q := Having(b.Root)
	if where != pb.Anywhere {
		q.Where(region.Is(where))
	}
	return ofKind(q, b)
}

// ofKind narrows a query to the hosts that have the agent and the labels that a build asks for.
func ofKind(q *fsm.Query, b *pb.Build) *fsm.Query {
	if format := b.Settings.AgentFormat; format > 0 {
		q.Between(agentFormat, int64(format), math.MaxUint32)
	}
	return Labelled(q, b.Settings.HostLabels)
}

// Labelled narrows a query to the open hosts that have some labels.
func Labelled(q *fsm.Query, labels []string) *fsm.Query {
	for _, l := range labels {
		q.Where(label.Is(l))
	}
	return q
}

// RegionsFor returns the regions, up to a limit, whose open hosts suit a build or would once
// they had fetched it. It reads one host of each.
func RegionsFor(tx *fsm.Tx, b *pb.Build, limit int) []string {
	files := []fsm.Term{Runs(b.Root)}
	if b.Root != "" {
		files = append(files, awaits.Is(""))
	}
	return regionsOf(tx, ofKind(ByRegion().Where(files...), b), limit)
}

// maxRegions bounds the work of listing them all.
const maxRegions = 4096

// OpenRegions returns the regions that have an open host. A full host counts, because its
// instances may be idle, and because a short wait is better than a far server.
func OpenRegions(tx *fsm.Tx) []string { return regionsOf(tx, ByRegion(), maxRegions) }

func regionsOf(tx *fsm.Tx, q *fsm.Query, limit int) (regions []string) {
	for after, more := (fsm.Place{}), true; more && len(regions) < limit; {
		more = false
		for h := range fsm.FindAfter[pb.Host](tx, q, after) {
			// No host's key sorts after this one.
			regions, after, more = append(regions, h.Region), fsm.Place{Rank: region.Is(h.Region).Value(), Key: "\xff"}, true
			break
		}
	}
	return regions
}

// Place returns where a host comes in the order of [WithRoom].
func Place(h *pb.Host) fsm.Place { return fsm.Place{Rank: rank(h), Key: key.Host(h.Id)} }

// ByRegion selects the hosts that are in service and not draining. Those of one region
// have one rank.
func ByRegion() *fsm.Query {
	return fsm.Select(key.HostTag).Where(open.Holds()).OrderBy(region, false)
}

// Probed selects the hosts in service in a region that answer latency probes.
func Probed(region string) *fsm.Query { return fsm.Select(key.HostTag).Where(probedIn.Is(region)) }

// Runs is the term of the open hosts that have a pushed build. With no root, it is of
// those that run programs of their own.
func Runs(root string) fsm.Term { return runs.Is(root) }

// Having selects the open hosts that have a pushed build.
func Having(root string) *fsm.Query { return fsm.Select(key.HostTag).Where(Runs(root)) }

// Awaiting selects the open hosts that are still to get a pushed build. With no root, it
// selects all that fetch builds.
func Awaiting(root string) *fsm.Query { return fsm.Select(key.HostTag).Where(awaits.Is(root)) }

// RoomOnceFetched selects those of [Awaiting] that have room, in a region or with none in any.
func RoomOnceFetched(region, root string) *fsm.Query { return Awaiting(root).Where(roomIn.Is(region)) }
