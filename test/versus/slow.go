package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/lobbynode/lobbynode/test/rig"
)

// slowDisk goes before a command, and adds 2 ms to each of its fsyncs. Other system
// calls do not stop, and the command keeps its process ID.
var slowDisk = []string{
	"strace", "--daemonize", "--follow-forks", "--seccomp-bpf", "--quiet=all", "--output=" + os.DevNull,
	"--trace=fsync,fdatasync", "--inject=fsync,fdatasync:delay_exit=2ms",
}

const (
	farRoundTrip = 30 * time.Millisecond

	joining   way = "joining"
	queueing  way = "queueing"
	roundTrip way = "a bare round trip"
)

// farApart times players of three nodes that are a round trip apart. Each player is beside their node.
func farApart(ctx context.Context, s *settings, dir string) (_ figures, err error) {
	block, err := rig.Claim(2*members + 2)
	if err != nil {
		return nil, err
	}
	defer block.Release()
	far := newRelay(farRoundTrip / 2)
	defer far.close()
	nodes, err := behind(far, block)
	if err != nil {
		return nil, err
	}
	l, err := s.openLobby(ctx, rig.Config{Dir: dir, Nodes: nodes, Game: playersGame}, overHTTP)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	got := figures{}
	for _, w := range []way{roundTrip, joining, queueing} {
		if !s.wanted[w] {
			continue
		}
		var sample trip
		switch w {
		case roundTrip:
			sample, err = far.echo(hostPort(block.IP(0), block.Port()))
		case joining:
			sample = l.joinTrip
		default:
			sample = l.queueTrip
			err = l.hostMatches(ctx)
		}
		if err == nil {
			got[w], err = meanTime(ctx, l, w, sample)
		}
		if err != nil {
			return nil, err
		}
	}
	return got, nil
}

func hostPort(ip string, port int) string { return ip + ":" + strconv.Itoa(port) }

// behind describes nodes that know each other only by the relay's addresses.
func behind(r *relay, block *rig.Block) ([]rig.Spec, error) {
	nodes := make([]rig.Spec, members)
	var seeds []string
	for i := range nodes {
		own, public, peers, gossip := block.IP(i), block.IP(members+i), block.Port(), block.Port()
		if err := errors.Join(
			r.streams(hostPort(public, peers), hostPort(own, peers)),
			r.streams(hostPort(public, gossip), hostPort(own, gossip)),
			r.packets(hostPort(public, gossip), hostPort(own, gossip)),
		); err != nil {
			return nil, err
		}
		nodes[i] = rig.Spec{IP: own, Flags: []string{"--advertise", public, "--peer-port", strconv.Itoa(peers), "--gossip-port", strconv.Itoa(gossip)}}
		seeds = append(seeds, hostPort(public, gossip))
	}
	for i := range nodes {
		nodes[i].Flags = append(nodes[i].Flags, "--join", strings.Join(seeds, ","))
	}
	return nodes, nil
}

// A trip prepares the nth sample, and returns how long its timed part took.
type trip func(ctx context.Context, n int) (time.Duration, error)

// meanTime is a mean because times cluster by where the shards are led, so a median would jump.
func meanTime(ctx context.Context, l *lobby, w way, sample trip) (figure, error) {
	const samples = 24
	var sum time.Duration
	err := steadily(ctx, l, func() error {
		for n := range samples {
			took, err := sample(ctx, n)
			if err != nil {
				return err
			}
			sum += took
		}
		return nil
	})
	got := figure{Value: sum.Seconds() * 1000 / samples}
	if err == nil {
		log.Printf("  %s: %.1f ms", w, got.Value)
	}
	return got, err
}

// withPair lends two new players. Over nine samples, they meet on every pair of nodes.
func (l *lobby) withPair(ctx context.Context, w way, n int, use func(first, second *lobbyPlayer) (time.Duration, error)) (time.Duration, error) {
	first, err := seatPlayer(ctx, l.via(n/members), fmt.Sprint(w, "-first-", n))
	if err != nil {
		return 0, err
	}
	defer first.hangUp()
	second, err := seatPlayer(ctx, l.via(n), fmt.Sprint(w, "-second-", n))
	if err != nil {
		return 0, err
	}
	defer second.hangUp()
	return use(first, second)
}

// joinTrip times a join until its answer.
func (l *lobby) joinTrip(ctx context.Context, n int) (time.Duration, error) {
	return l.withPair(ctx, joining, n, func(host, guest *lobbyPlayer) (time.Duration, error) {
		room, err := host.host(ctx)
		if err != nil {
			return 0, err
		}
		pause(ctx, 4*farRoundTrip) // for what follows the room's creation
		began := time.Now()
		err = guest.join(ctx, room)
		return time.Since(began), err
	})
}

// queueTrip times a duel from the second player's call until they have their ticket.
func (l *lobby) queueTrip(ctx context.Context, n int) (time.Duration, error) {
	return l.withPair(ctx, queueing, n, func(first, second *lobbyPlayer) (time.Duration, error) {
		if err := first.quickPlay(ctx, "duel"); err != nil {
			return 0, err
		}
		pause(ctx, 4*farRoundTrip) // for their ticket to reach the queue
		began := time.Now()
		if err := second.quickPlay(ctx, "duel"); err != nil {
			return 0, err
		}
		_, err := second.ticket(ctx)
		return time.Since(began), err
	})
}
