// Versus gives the same work, in turn, to lobbynode and to etcd, Colyseus, Nakama or
// the last release, and compares them. `versus growth` measures lobbynode as its players
// and nodes multiply, and `versus docs` puts both results in docs/performance.md, which
// has the method. `make bench` builds and runs it, on Linux.
//
// It is a module of its own so that lobbynode does not depend on etcd.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
)

func main() {
	log.SetFlags(log.Ltime)
	commands := map[string]func([]string) error{"growth": measureGrowth, "docs": writeDocs, "raft-member": serveRaft, "hold": hold}
	command, args := compare, os.Args[1:]
	if len(args) > 0 && commands[args[0]] != nil {
		command, args = commands[args[0]], args[1:]
	}
	if err := command(args); err != nil {
		log.Fatal(err)
	}
}

// settings are the comparison's flags.
type settings struct {
	common
	etcd, node, colyseus, nakama, release string
	oursOnly                              bool
	sockets                               int
	jobs                                  []job
	runs, players, instances, kills       int
	crowds                                []int
	// wanted are the figures that the chosen jobs need from the trial in progress.
	wanted map[way]bool
}

func compare(args []string) error {
	all := names(jobs())
	s := &settings{crowds: []int{callers, 1024, 3072}}
	var chosen []string
	flags := s.flags("versus", "bin/bench.json")
	flags.Func("jobs", "run only these `jobs`, with commas between: "+strings.Join(all, ", "), choose(&chosen, all))
	flags.IntVar(&s.runs, "runs", 3, "runs of each side, of which the median counts")
	flags.Func("saturate", "`numbers` of callers to try where a job saturates a side; the best counts (default 256,1024,3072)", numbers(&s.crowds, 1, maxCallers))
	flags.IntVar(&s.players, "players", 100_000, "players in heartbeat and memory")
	flags.IntVar(&s.instances, "instances", 4000, "warm instances in allocate")
	flags.IntVar(&s.kills, "kills", 3, "leaders to kill in each run of failover")
	flags.StringVar(&s.etcd, "etcd", "bin/etcd", "the etcd `program`")
	flags.StringVar(&s.node, "node", "node", "the Node.js `program` that runs Colyseus")
	flags.StringVar(&s.colyseus, "colyseus", "test/versus/colyseus/server.ts", "the Colyseus server's `file`")
	flags.StringVar(&s.nakama, "nakama", "", "a Nakama `program`, without which its jobs are left out")
	flags.StringVar(&s.release, "release", "bin/release/lobbynode", "the last release's `program`")
	flags.IntVar(&s.sockets, "sockets", 10_000, "players in idle_players and chat")
	flags.BoolVar(&s.oursOnly, "ours", false, "run only our side, and compare it with the baselines that -out already has")
	switch err := s.parse(flags, args); {
	case err != nil:
		return err
	case min(s.runs, s.instances, s.kills) < 1:
		return errors.New("-runs, -instances and -kills must be above zero")
	case min(s.players, s.sockets) < partySize || s.players%partySize != 0 || s.sockets%partySize != 0:
		return fmt.Errorf("-players and -sockets must fill rooms of %d", partySize)
	}
	if err := s.pick(chosen); err != nil {
		return err
	}
	saved := results{}
	if err := readJSON(s.out, &saved); err != nil {
		return err
	}
	ctx, stop := s.begin()
	defer stop()
	measured := &measurements{runs: map[*trial][]figures{}, failed: map[*trial]bool{}}
	err := s.measure(ctx, measured, func() error { return writeJSON(s.out, s.update(saved, measured)) })
	return errors.Join(err, s.print(s.update(saved, measured), measured))
}

// pick takes the jobs that are named or, if none is, all that are usual and can run.
func (s *settings) pick(named []string) error {
	for _, j := range jobs() {
		cannot := j.against == byNakama && s.nakama == "" && !s.oursOnly
		switch isNamed := slices.Contains(named, j.name); {
		case isNamed && cannot:
			return fmt.Errorf("%s needs -nakama", j.name)
		case isNamed, named == nil && !cannot && j.table != whenSlow:
			s.jobs = append(s.jobs, j)
		}
	}
	return nil
}

// plan lists the trials that the chosen jobs need, and what they need of each in a
// run. What no target rests on is measured once, unless no chosen job has a target.
func (s *settings) plan(run int) (trials []*trial, wanted map[*trial]map[way]bool) {
	wanted = map[*trial]map[way]bool{}
	targets := slices.ContainsFunc(s.jobs, func(j job) bool { return j.target > 0 })
	for _, j := range s.jobs {
		sources := []source{j.ours, j.baseline}
		switch {
		case run > 0 && targets && j.target == 0:
			continue
		case s.oursOnly:
			sources = sources[:1]
		case run == 0 && j.bare.trial != nil:
			sources = append(sources, j.bare)
		}
		for _, from := range sources {
			if wanted[from.trial] == nil {
				trials, wanted[from.trial] = append(trials, from.trial), map[way]bool{}
			}
			wanted[from.trial][from.way] = true
		}
	}
	return trials, wanted
}

// measure runs every trial once before it runs any twice, and turns the order round
// each time, so that a machine whose speed drifts favours neither side. A trial that
// fails loses all of its figures, and the others go on.
func (s *settings) measure(ctx context.Context, m *measurements, save func() error) (failures error) {
	began := time.Now()
	for run := range s.runs {
		trials, wanted := s.plan(run)
		if run%2 == 1 {
			slices.Reverse(trials)
		}
		for _, t := range trials {
			if m.failed[t] {
				continue
			}
			log.Printf("run %d of %d, after %v: %s", run+1, s.runs, time.Since(began).Round(time.Second), t.name)
			s.wanted, s.doing = wanted[t], t.name
			var got figures
			err := s.inDir(ctx, func(dir string) (err error) {
				got, err = t.run(ctx, s, dir)
				return err
			})
			switch {
			case ctx.Err() != nil:
				return errors.Join(failures, context.Cause(ctx))
			case err != nil:
				log.Printf("  failed: %v", err)
				m.failed[t] = true
				failures = errors.Join(failures, fmt.Errorf("%s failed", t.name))
			default:
				maps.DeleteFunc(got, func(w way, _ figure) bool { return !s.wanted[w] })
				m.runs[t] = append(m.runs[t], got)
			}
			if err := save(); err != nil {
				return errors.Join(failures, err)
			}
		}
	}
	return failures
}
