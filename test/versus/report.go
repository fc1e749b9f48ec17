package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
)

// measurements are the runs so far.
type measurements struct {
	runs   map[*trial][]figures
	failed map[*trial]bool
}

// ranked returns a source's figures, the lowest first.
func (m *measurements) ranked(from source) (all []figure) {
	for _, run := range m.runs[from.trial] {
		if f, measured := run[from.way]; measured {
			all = append(all, f)
		}
	}
	slices.SortFunc(all, func(a, b figure) int { return cmp.Compare(a.Value, b.Value) })
	return all
}

// median returns a whole run, so that a row's figures belong together.
func median(ranked []figure) figure { return ranked[len(ranked)/2] }

// results are the JSON file, by job.
type results map[string]result

type result struct {
	Ours     float64 `json:"ours"`
	Baseline float64 `json:"baseline"`
	Unit     string  `json:"unit"`
	Ratio    float64 `json:"ratio"`
	Target   string  `json:"target,omitempty"`
	// BareRaft is the commands a second that it replicated in the same runs.
	BareRaft     float64  `json:"bare_raft,omitempty"`
	RaftShare    float64  `json:"share_of_bare_raft,omitempty"`
	Machine      string   `json:"machine"`
	OursRuns     []figure `json:"ours_runs"`
	BaselineRuns []figure `json:"baseline_runs"`
}

// update replaces the jobs that have new figures, removes those that have failed, and keeps the rest.
func (s *settings) update(all results, m *measurements) results {
	for _, j := range s.jobs {
		r := result{Unit: j.unit, Target: j.bound(), Machine: s.machine, OursRuns: m.ranked(j.ours), BaselineRuns: m.ranked(j.baseline)}
		if s.oursOnly {
			r.BaselineRuns = all[j.name].BaselineRuns
		}
		switch {
		case m.failed[j.ours.trial] || m.failed[j.baseline.trial]:
			delete(all, j.name)
		case len(r.OursRuns) > 0 && len(r.BaselineRuns) > 0 && median(r.BaselineRuns).Value > 0:
			r.Ours, r.Baseline = median(r.OursRuns).Value, median(r.BaselineRuns).Value
			r.Ratio = r.Ours / r.Baseline
			if bare := m.ranked(j.bare); len(bare) > 0 && !m.failed[j.bare.trial] {
				r.BareRaft = median(bare).Value
				r.RaftShare = r.Ours / r.BareRaft
			}
			all[j.name] = r
		}
	}
	return all
}

func (j job) bound() string {
	switch {
	case j.target == 0:
		return ""
	case j.isRate():
		return fmt.Sprint("≥ ", j.target)
	}
	return fmt.Sprint("≤ ", j.target)
}

// reaches reports whether a ratio is at least as good as another.
func (j job) reaches(ratio, other float64) bool {
	return ratio == other || (ratio > other) == j.isRate()
}

// standing is a job's ratio and its target.
func (j job) standing(r result) []string {
	return []string{hundredths(r.Ratio), verdict(j.bound(), j.target == 0 || j.reaches(r.Ratio, j.target))}
}

func (r result) share() string {
	if r.BareRaft == 0 {
		return ""
	}
	return percent(r.RaftShare)
}

// print shows both sides of each chosen job.
func (s *settings) print(all results, m *measurements) error {
	var table section
	table.row("JOB", "SIDE", "MEDIAN", "RANGE", "P50 MS", "P99 MS", "NODES' CPU µS", "DRIVER'S", "BEST WITH", "RATIO", "TARGET", "OF BARE RAFT")
	for _, j := range s.jobs {
		r, measured := all[j.name]
		ours, blank := m.ranked(j.ours), []string{"", "", ""}
		switch {
		case len(ours) == 0 || m.failed[j.ours.trial]:
			table.row(j.name, "no figure", strings.Repeat("\t", 9))
		case !measured || !slices.Equal(ours, r.OursRuns):
			table.row(slices.Concat([]string{j.name, "ours"}, cells(ours, j.unit), blank)...)
		default:
			table.row(slices.Concat([]string{j.name, "ours"}, cells(ours, j.unit), j.standing(r), []string{r.share()})...)
			table.row(slices.Concat([]string{"", cmp.Or(j.against, "baseline")}, cells(r.BaselineRuns, j.unit), blank)...)
		}
	}
	return table.print(os.Stdout)
}

func cells(ranked []figure, unit string) []string {
	m := median(ranked)
	spread := []string{number(m.Value) + " " + unit, number(ranked[0].Value) + "–" + number(ranked[len(ranked)-1].Value)}
	if m.How == "" { // no load was timed
		return append(spread, "", "", "", "", "")
	}
	return append(spread, number(m.P50), number(m.P99), number(m.NodeCPU), number(m.DriverCPU), m.How)
}

// sections are the comparison as the page shows it.
func (all results) sections() []section {
	etcd := all.section(againstEtcd, "Of bare Raft", func(_ job, r result) string { return r.share() })
	etcd.before = fmt.Sprintf("![Bars for lobbynode and etcd at each job; the table below has the figures](%s)", chartPath)
	against := func(otherwise string) func(job, result) string {
		return func(j job, _ result) string { return cmp.Or(j.against, otherwise) }
	}
	return []section{etcd, all.section(againstPeers, "Against", against("one node")), all.section(whenSlow, "Against", against("a round trip"))}
}

// section is one table, which has a column of its own.
func (all results) section(table, head string, column func(job, result) string) section {
	s := section{mark: table}
	var machines []string
	lost := map[string][]string{}
	for _, j := range jobs() {
		r, measured := all[j.name]
		if !measured || j.table != table {
			continue
		}
		if len(s.rows) == 0 {
			s.row("Job", "lobbynode", "Baseline", "Ratio", "Target", head, "p50, ms", "p99, ms", "CPU a call, µs")
		}
		name, ours, theirs := "`"+j.name+"`", median(r.OursRuns), median(r.BaselineRuns)
		both := func(a, b float64) string {
			if a == 0 {
				return ""
			}
			return number(a) + " / " + number(b)
		}
		s.row(slices.Concat([]string{name, number(r.Ours) + " " + r.Unit, number(r.Baseline)}, j.standing(r),
			[]string{column(j, r), both(ours.P50, theirs.P50), both(ours.P99, theirs.P99), both(ours.NodeCPU, theirs.NodeCPU)})...)
		if !slices.Contains(machines, r.Machine) {
			machines = append(machines, r.Machine)
		}
		if !j.reaches(r.Ratio, 1) {
			lost[j.against] = append(lost[j.against], name)
		}
	}
	s.after = fmt.Sprintf("Pairs are ours / the baseline's. The servers and the driver shared %s.", strings.Join(machines, ", or "))
	for _, rival := range []string{byEtcd, byColyseus, byNakama} {
		if len(lost[rival]) > 0 {
			s.after += fmt.Sprintf(" **%s wins** at %s.", rival, strings.Join(lost[rival], ", "))
		}
	}
	return s
}
