package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/lobbynode/lobbynode/test/populate"
)

// wholeEtcd is an etcd whose claims do all that ours do.
type wholeEtcd struct {
	*etcd
	life     context.Context
	end      context.CancelFunc
	watchers sync.WaitGroup
}

func startWholeEtcd(ctx context.Context, s *settings, dir string) (system, error) {
	sys, err := startEtcd(nil, 0)(ctx, s, dir)
	if err != nil {
		return nil, err
	}
	e := &wholeEtcd{etcd: sys.(*etcd)}
	e.life, e.end = context.WithCancel(ctx)
	return e, nil
}

func (e *wholeEtcd) close() error {
	e.end()
	e.watchers.Wait()
	return e.etcd.close()
}

// wholePool keeps warm instances in as many buckets as there are callers. Each begins
// at its own, so reads are short and claims conflict only as the pool runs out.
//
//	warm/3/259    instance 259 is free
//	instance/259  its match
//	match/match-7 the match's instance
//	order/2/259   the match again, where the agent of host 2 watches
//	ack/259       the agent's answer, where the claimant watches
type wholePool struct {
	etcdPool
	empty [callers]atomic.Bool
	acked []chan struct{}
}

func (e *wholeEtcd) pool(ctx context.Context, instances int) (pool, error) {
	p := &wholePool{etcdPool: etcdPool{e.etcd}, acked: make([]chan struct{}, instances)}
	if err := populate.Each(ctx, instances, func(ctx context.Context, n int) error {
		p.acked[n] = make(chan struct{})
		_, err := e.via(n).Put(ctx, seatKey(warm, n%callers, n), "")
		return err
	}); err != nil {
		return nil, err
	}
	// A claim reads its own member's copy, so each must have caught up.
	if _, _, err := e.leader(ctx); err != nil {
		return nil, err
	}
	for host := range (instances + hostCapacity - 1) / hostCapacity {
		e.watch(host, placeKey("order", host)+"/", func(ordered []int) error {
			// As our agents do, it answers together the orders that came together.
			var acks []clientv3.Op
			for _, n := range ordered {
				acks = append(acks, clientv3.OpPut(placeKey("ack", n), ""))
			}
			_, err := e.via(host).Txn(e.life).Then(acks...).Commit()
			return err
		})
	}
	e.watch(0, "ack/", func(acked []int) error {
		for _, n := range acked {
			close(p.acked[n])
		}
		return nil
	})
	return p, nil
}

// watch returns once the watch is in place. It hands on the instances whose keys change,
// together with all that came while the last were handled: etcd sends each revision apart.
func (e *wholeEtcd) watch(member int, prefix string, handle func(instances []int) error) {
	changes := e.via(member).Watch(e.life, prefix, clientv3.WithPrefix(), clientv3.WithCreatedNotify())
	<-changes
	waiting := make(chan int, hostCapacity)
	check := func(err error) {
		if err != nil && e.life.Err() == nil {
			log.Printf("  watching %s: %v", prefix, err)
			e.end()
		}
	}
	e.watchers.Go(func() {
		defer close(waiting)
		for change := range changes {
			check(change.Err())
			for _, event := range change.Events {
				waiting <- instanceOf(event.Kv.Key)
			}
		}
	})
	e.watchers.Go(func() {
		for first := range waiting {
			instances := []int{first}
			for range len(waiting) {
				instances = append(instances, <-waiting)
			}
			check(handle(instances))
		}
	})
}

func instanceOf(key []byte) int {
	text := string(key)
	n, _ := strconv.Atoi(text[strings.LastIndexByte(text, '/')+1:]) // The keys are our own.
	return n
}

func (p *wholePool) claim(ctx context.Context, caller, n int) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for bucket := caller; ; bucket = rand.N(callers) {
		if p.empty[bucket].Load() {
			if err := ctx.Err(); err != nil {
				return "", fmt.Errorf("no instance is warm: %w", err)
			}
			continue
		}
		free, err := p.via(caller).Get(ctx, placeKey(warm, bucket)+"/", clientv3.WithPrefix(), clientv3.WithLimit(1), clientv3.WithSerializable())
		if err != nil {
			return "", err
		}
		if len(free.Kvs) == 0 {
			p.empty[bucket].Store(true)
			continue
		}
		key, instance, match := string(free.Kvs[0].Key), instanceOf(free.Kvs[0].Key), matchID(n)
		got, err := p.via(caller).Txn(ctx).If(present(key), absent("match/"+match)).Then(
			clientv3.OpDelete(key),
			clientv3.OpPut(placeKey("instance", instance), match),
			clientv3.OpPut("match/"+match, strconv.Itoa(instance)),
			clientv3.OpPut(seatKey("order", instance/hostCapacity, instance), match),
		).Commit()
		if err != nil {
			return "", err
		}
		if !got.Succeeded {
			continue
		}
		if !free.More { // or the last callers would read one empty bucket after another
			p.empty[bucket].Store(true)
		}
		select {
		case <-p.acked[instance]:
			return placeKey("instance", instance), nil
		case <-ctx.Done():
			return "", fmt.Errorf("no agent acknowledged %s: %w", match, ctx.Err())
		}
	}
}
