package shard

import (
	"reflect"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// never turns one of Raft's timers off.
const never = 24 * time.Hour

// tune changes Raft's settings. It cannot be given invalid ones by any input.
func (r *Replica) tune(change func(*raft.ReloadableConfig)) {
	r.tuning.Lock()
	defer r.tuning.Unlock()
	c := r.raft.ReloadableConfig()
	change(&c)
	setLease(r.raft, c.HeartbeatTimeout) // Raft refuses a longer one.
	defer setLease(r.raft, never)
	if err := r.raft.ReloadConfig(c); err != nil {
		r.fail(err)
	}
}

// setLease sets how long a leader goes on without hearing from a majority. The
// [timekeeper] decides that, so Raft's own check has to be off. Raft reads the setting
// afresh for each check, but offers no way to change it and ties it to the followers'
// timeout, so this reaches for the private field. No read relies on the lease.
func setLease(r *raft.Raft, lease time.Duration) {
	field := reflect.ValueOf(r).Elem().FieldByName("conf")
	conf := reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Interface().(*atomic.Value)
	c := conf.Load().(raft.Config)
	c.LeaderLeaseTimeout = lease
	conf.Store(c)
}
