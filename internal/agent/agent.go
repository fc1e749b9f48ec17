// Package agent runs game server processes on one host for a cluster. It is
// implementation, not public API.
package agent

import "errors"

// Agent is a running agent.
type Agent struct{ done chan struct{} }

// Start adopts the games of an earlier run and returns without waiting for the cluster.
func Start(cfg Config) (*Agent, error) {
	if _, err := cfg.complete(); err != nil {
		return nil, err
	}
	return nil, errors.ErrUnsupported
}

// HostID returns this host's ID in the cluster.
func (a *Agent) HostID() string { return "" }

// Registered reports whether the cluster is answering this host's heartbeats.
func (a *Agent) Registered() bool { return false }

// Done is closed when the agent can do no more. Close must still be called.
func (a *Agent) Done() <-chan struct{} { return a.done }

// Err says why Done was closed. It is nil if the cause was Close.
func (a *Agent) Err() error { return nil }

// Close stops the agent and waits for it.
func (a *Agent) Close() error { return nil }
