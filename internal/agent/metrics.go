package agent

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
)

type metrics struct {
	spawns, settlementRetries, controlTimeouts prometheus.Counter

	registry   prometheus.Registerer
	registered []prometheus.Collector
}

func newMetrics(registry prometheus.Registerer, ports *ports) (*metrics, error) {
	counter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	m := &metrics{
		spawns:            counter("lobbynode_spawns_total", "Game server processes started."),
		settlementRetries: counter("lobbynode_settlement_retries_total", "Failed attempts to deliver a result to the cluster."),
		controlTimeouts:   counter("lobbynode_control_timeouts_total", "Control lines that a game server did not answer in time."),
		registry:          registry,
	}
	inUse := prometheus.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "lobbynode_ports_in_use", Help: "Game and health ports held for instances."},
		func() float64 { return float64(ports.inUse()) })
	if registry == nil {
		return m, nil
	}
	for _, c := range []prometheus.Collector{m.spawns, m.settlementRetries, m.controlTimeouts, inUse} {
		if err := registry.Register(c); err != nil {
			m.unregister()
			return nil, fmt.Errorf("registering the agent's metrics: %w", err)
		}
		m.registered = append(m.registered, c)
	}
	return m, nil
}

func (m *metrics) unregister() {
	for _, c := range m.registered {
		m.registry.Unregister(c)
	}
}
