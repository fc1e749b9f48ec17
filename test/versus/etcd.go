package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/lobbynode/lobbynode/test/rig"
)

// etcd is three members, and a client of each.
type etcd struct {
	block     *rig.Block
	processes []*rig.Process
	clients   []*clientv3.Client
}

// startEtcd keeps etcd's own election timeout if given zero. The prefix is as in startLobby.
func startEtcd(prefix []string, electionTimeout time.Duration) starter {
	return func(ctx context.Context, s *settings, dir string) (system, error) {
		block, err := rig.Claim(2 * members)
		if err != nil {
			return nil, err
		}
		e := &etcd{block: block}
		if err := e.start(ctx, append(slices.Clone(prefix), s.etcd), dir, electionTimeout); err != nil {
			return nil, errors.Join(err, e.close())
		}
		return e, nil
	}
}

func (e *etcd) start(ctx context.Context, program []string, dir string, electionTimeout time.Duration) error {
	tlsFlags, err := e.peerTLS(dir)
	if err != nil {
		return err
	}
	var peers []string
	for i := range members {
		peers = append(peers, fmt.Sprintf("etcd%d=https://%s:%d", i, e.block.IP(i), e.block.Port()))
	}
	for i, peer := range peers {
		name, peerURL, _ := strings.Cut(peer, "=")
		url := fmt.Sprintf("http://%s:%d", e.block.IP(i), e.block.Port())
		p := &rig.Process{Name: name, LogPath: filepath.Join(dir, name+".log"), Args: []string{
			"--name", name, "--data-dir", filepath.Join(dir, name), "--initial-cluster", strings.Join(peers, ","),
			"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL,
			"--listen-client-urls", url, "--advertise-client-urls", url,
			"--log-level", "error", // or it spends time on a warning for each slow request
		}}
		p.Args = slices.Concat(program, p.Args, tlsFlags)
		if ms := electionTimeout.Milliseconds(); ms > 0 {
			p.Args = append(p.Args, "--election-timeout", fmt.Sprint(ms), "--heartbeat-interval", fmt.Sprint(ms/10))
		}
		e.processes = append(e.processes, p)
		if err := p.Start(); err != nil {
			return err
		}
		c, err := clientv3.New(clientv3.Config{Endpoints: []string{url}, Logger: zap.NewNop()})
		if err != nil {
			return err
		}
		e.clients = append(e.clients, c)
	}
	_, _, err = e.leader(ctx)
	return err
}

// via spreads callers over the members.
func (e *etcd) via(caller int) *clientv3.Client { return e.clients[caller%members] }

// leader waits until every member serves, and one of them leads.
func (e *etcd) leader(ctx context.Context) (member int, term uint64, err error) {
	err = await(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		found := errors.New("etcd has no leader")
		for i, c := range e.clients {
			if _, err := c.Get(ctx, "ready"); err != nil {
				return err
			}
			status, err := c.Status(ctx, c.Endpoints()[0])
			if err != nil {
				return err
			}
			if status.Leader == status.Header.MemberId {
				member, term, found = i, status.RaftTerm, nil
			}
		}
		return found
	})
	return member, term, err
}

func (e *etcd) terms(ctx context.Context) (uint64, error) {
	_, term, err := e.leader(ctx)
	return term, err
}

func (e *etcd) pids() (all []int) {
	for _, p := range e.processes {
		all = append(all, p.PID())
	}
	return all
}

func (e *etcd) agreed(ctx context.Context) error {
	if _, _, err := e.leader(ctx); err != nil {
		return err
	}
	now, err := e.via(0).Get(ctx, "ready")
	if err != nil {
		return err
	}
	return await(ctx, func(ctx context.Context) error {
		hashes := map[uint32]bool{}
		for _, c := range e.clients {
			got, err := c.HashKV(ctx, c.Endpoints()[0], now.Header.Revision)
			if err != nil {
				return err
			}
			hashes[got.Hash] = true
		}
		if len(hashes) > 1 {
			return fmt.Errorf("the members differ at revision %d, so %w", now.Header.Revision, rig.ErrNever)
		}
		return nil
	})
}

func (e *etcd) aim(ctx context.Context) (target, error) {
	leader, _, err := e.leader(ctx)
	other := e.via(leader + 1)
	return target{leader: e.processes[leader], write: func(ctx context.Context) (check, error) {
		key := "written/" + rand.Text()
		_, err := other.Put(ctx, key, "")
		return func(ctx context.Context) error { return e.counts(ctx, key, 1) }, err
	}}, err
}

// counts fails unless so many keys have a prefix.
func (e *etcd) counts(ctx context.Context, prefix string, want int) error {
	got, err := e.via(0).Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err == nil && got.Count != int64(want) {
		return fmt.Errorf("%d keys start with %s, and %d should", got.Count, prefix, want)
	}
	return err
}

func (e *etcd) close() (err error) {
	for _, c := range e.clients {
		_ = c.Close() // it reports its own cancelling
	}
	for _, p := range e.processes {
		err = errors.Join(err, p.Kill())
	}
	e.block.Release()
	return err
}
