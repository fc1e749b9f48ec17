package main

import (
	"fmt"
	"strings"
)

// callNames has the words for each kind of call.
var callNames = map[string]string{
	"login": "Log in", "heartbeat": "Heartbeat", "create": "Create a room", "join": "Join", "leave": "Leave",
	"close": "Leave, and so close the room", "queue": "`QuickPlay`: create a room and queue", "unqueue": "Leave the queue and the room",
	"allocate": "Claim a warm instance", "reserve": "Reserve a seat", "release": "Release it",
	"replace": "Stop the instance, and refill the pool",
}

// sections has one for each mark in the page, empty if its part has no figures.
func (f findings) sections() []section {
	return []section{f.playersSection(), f.survivalSection(), f.splitSection(), f.nodesSection(), f.callsSection(), f.controlSection(), f.socketsSection(), f.sizingSection()}
}

func (f findings) playersSection() section {
	s := section{mark: "players"}
	if len(f.Players) == 0 {
		return s
	}
	small, large := f.Players[0], f.Players[1]
	s.before = fmt.Sprintf("Measured on %s.", f.Machine)
	s.row("", count(small.Players)+" players", count(large.Players), "Growth", "Bound")
	row := func(name, unit string, a, b, bound float64) {
		s.row(name, number(a)+unit, number(b)+unit, fmt.Sprintf("%.2f", b/a), verdict(fmt.Sprintf("≤ %.3g", bound), b/a <= bound))
	}
	linear := 1.1 * float64(large.Players) / float64(small.Players)
	row("A node's resident memory", " MB", small.Resident, large.Resident, linear)
	row("Its live heap", " MB", small.Heap, large.Heap, linear)
	row("The nodes' CPU for a join or a leave", " µs", small.Joins.NodeCPU, large.Joins.NodeCPU, 1.5)
	return s
}

func (f findings) survivalSection() section {
	s := section{mark: "survival"}
	if f.Lapse == nil && f.Snapshot == nil {
		return s
	}
	s.row("With no election, and no live player expired", "Live players", "Their lease", "Their slowest heartbeat")
	row := func(what string, v survival) {
		s.row(what, count(v.Living), fmt.Sprint(v.Lease, " s"), number(v.Slowest)+" ms")
	}
	if l := f.Lapse; l != nil {
		row(fmt.Sprintf("%s leases lapse within %.1f s, and their rooms have closed %.1f s after the first", count(l.Players), l.Within, l.Cleared), l.survival)
	}
	if v := f.Snapshot; v != nil {
		row(fmt.Sprintf("Every node saves %s players, in %s MB", count(v.Players), number(v.Size)), v.survival)
	}
	return s
}

func (f findings) splitSection() section {
	s := section{mark: "split"}
	if v := f.Split; v != nil {
		slowest, bound := max(v.SlowestCall, v.Slowest), splitBound.Seconds()*1000
		s.row("Players", "The split took", "Slowest call", "Bound")
		s.row(count(v.Players), number(v.Took)+" s", number(slowest)+" ms", verdict("≤ "+number(bound)+" ms", slowest <= bound))
	}
	return s
}

func (f findings) nodesSection() section {
	s := section{mark: "nodes"}
	if len(f.Nodes) == 0 {
		return s
	}
	s.before = fmt.Sprintf("A node's mean use for each call that the cluster serves, with the highest in brackets, on %d shards:", f.Nodes[0].Shards)
	s.row("Nodes", "Calls/s", "CPU, µs", "Bytes received", "Bytes to disk", "Fsyncs", "All nodes' CPU, µs")
	for _, c := range f.Nodes {
		cell := func(format func(float64) string, of func(usage) float64) string {
			var highest float64
			for _, node := range c.Nodes {
				highest = max(highest, of(node))
			}
			return fmt.Sprintf("%s (%s)", format(of(c.total())/float64(len(c.Nodes))), format(highest))
		}
		s.row(count(len(c.Nodes)), number(c.Rate),
			cell(number, func(u usage) float64 { return u.CPU }), cell(number, func(u usage) float64 { return u.Received }),
			cell(number, func(u usage) float64 { return u.Written }), cell(hundredths, func(u usage) float64 { return u.Fsyncs }),
			number(c.total().CPU))
	}
	return s
}

func (f findings) callsSection() section {
	s := section{mark: "calls"}
	if len(f.Calls) == 0 {
		return s
	}
	s.row("Call", "Entries", "In the control shard", "Its share", "All nodes' CPU, µs", "The control shard's rules, µs")
	for _, c := range f.Calls {
		s.row(callNames[c.Kind], hundredths(c.Entries), hundredths(c.ControlEntries), percent(c.controlShare()), number(c.CPU), number(c.ControlRules))
	}
	return s
}

func (f findings) sizingSection() section {
	s := section{mark: "sizing"}
	if f.Sizing == nil {
		return s
	}
	s.row("Players", "Calls/s", "Busy cores", "Memory, GB", "Nodes", "Shards", "The control shard's load")
	for _, p := range f.Sizing.Plans {
		s.row(count(p.Players), number(p.Calls), number(p.Cores), number(p.Memory), count(p.Nodes), count(p.Shards), percent(p.Control))
	}
	first, second := f.Sizing.Ceilings[0], f.Sizing.Ceilings[1]
	s.after = fmt.Sprintf("A node runs out of %s first, which more nodes cure. Of what they do not cure, **%s saturates first**, at about %.1f million players, and %s at %.1f million. "+
		"The control shard's figure is the lower of two: %.1f million by its share of entries, and %.1f million by the time that its rules took to claim a server and replace it. "+
		"The projection assumes:\n\n- %s",
		f.Sizing.Plans[0].Fullest, first.What, first.Value/1e6, second.What, second.Value/1e6,
		f.Sizing.ControlByEntries/1e6, f.Sizing.ControlByRules/1e6, strings.Join(f.Sizing.Assumptions, "\n- "))
	return s
}
