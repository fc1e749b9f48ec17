package agent

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

const loopback = "127.0.0.1"

// ports knows which instance holds which port.
type ports struct {
	bind string
	// testing keeps forks apart from bind tests. A child has a copy of every socket
	// until its exec, and could still hold a port when that port's game needs it.
	testing sync.RWMutex

	mu           sync.Mutex
	game, health rotation
	holders      map[int]string
}

// rotation goes round a range, so that a freed port rests for as long as it can
// while stray packets for the old game die down.
type rotation struct {
	PortRange
	flag string
	next int
}

func newPorts(cfg Config) (*ports, error) {
	if err := bindTest("udp", cfg.Bind, 0); err != nil {
		return nil, fmt.Errorf("--bind %s is not an address of this host: %w", cfg.Bind, err)
	}
	// Agents that share a range are less likely to meet if they start apart.
	return &ports{
		bind: cfg.Bind, holders: map[int]string{},
		game:   rotation{cfg.GamePorts, "--game-ports", rand.N(cfg.GamePorts.Len())},
		health: rotation{cfg.HealthPorts, "--health-ports", rand.N(cfg.HealthPorts.Len())},
	}, nil
}

// take gives an instance a game port that is free on each network, and a health port.
func (p *ports) take(id string, networks []string) (game, health int, err error) {
	p.testing.Lock()
	defer p.testing.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if game, err = p.find(&p.game, p.bind, networks); err != nil {
		return 0, 0, err
	}
	if health, err = p.find(&p.health, loopback, []string{"tcp"}); err != nil {
		return 0, 0, err
	}
	p.holders[game], p.holders[health] = id, id
	return game, health, nil
}

func (p *ports) find(r *rotation, ip string, networks []string) (int, error) {
	held, why := 0, ""
ports:
	for range r.Len() {
		port := r.First + r.next
		r.next = (r.next + 1) % r.Len()
		if p.holders[port] != "" {
			held++
			continue
		}
		for _, network := range networks {
			if err := bindTest(network, ip, port); err != nil {
				why = fmt.Sprintf(" (%v)", err)
				continue ports
			}
		}
		return port, nil
	}
	return 0, fmt.Errorf("no_free_ports: of %s %v, games hold %d and %d cannot be bound%s; widen the range or lower --capacity",
		r.flag, r.PortRange, held, r.Len()-held, why)
}

func bindTest(network, ip string, port int) error {
	addr := net.JoinHostPort(ip, strconv.Itoa(port))
	if network == "udp" {
		conn, err := net.ListenPacket(network, addr)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	ln, err := net.Listen(network, addr)
	if err != nil {
		return err
	}
	return ln.Close()
}

// hold gives an adopted instance the ports that it has, in range or not.
func (p *ports) hold(id string, game, health int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holders[game], p.holders[health] = id, id
}

// release goes by holder, so repeating it cannot free another instance's port.
func (p *ports) release(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.holders, func(_ int, holder string) bool { return holder == id })
}

func (p *ports) inUse() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.holders)
}
