package rig

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
)

// Ports are dealt in blocks below the ephemeral range, where no outgoing
// connection can take one. Listening on a block's lock port claims it against
// every other process, and the kernel frees it however its holder ends.
const (
	blocks    = 100
	blockSize = 100
	firstLock = 10000
	firstPort = firstLock + blocks
)

// A Block is a run of ports, and a loopback subnet, that no other rig has.
type Block struct {
	index, used int
	locks       []net.Listener
}

// Claim reserves a block of at least this many ports, until Release.
func Claim(ports int) (*Block, error) {
	n, start := (ports+blockSize-1)/blockSize, rand.N(blocks)
	for try := range blocks {
		b := &Block{index: (start + try) % blocks}
		for i := b.index; i < min(b.index+n, blocks); i++ {
			lock, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", firstLock+i))
			if err != nil {
				break
			}
			b.locks = append(b.locks, lock)
		}
		if len(b.locks) == n {
			return b, nil
		}
		b.Release()
	}
	return nil, errors.New("other rigs hold every block of ports; run fewer tests at once")
}

// Release gives the block up.
func (b *Block) Release() {
	for _, lock := range b.locks {
		lock.Close()
	}
}

// IP returns the block's nth address, counted from 0. Only Linux has more than
// one loopback address without being asked, so elsewhere ports alone differ.
func (b *Block) IP(n int) string {
	if runtime.GOOS != "linux" {
		return "127.0.0.1"
	}
	return fmt.Sprintf("127.73.%d.%d", b.index, n+1)
}

// Port deals the block's next port.
func (b *Block) Port() int { return b.Ports(1).First }

// Ports deals the block's next n ports.
func (b *Block) Ports(n int) Range {
	first := firstPort + b.index*blockSize + b.used
	b.used += n
	return Range{first, first + n - 1}
}

// A Range of ports includes both ends.
type Range struct{ First, Last int }

func (r Range) String() string { return fmt.Sprint(r.First, "-", r.Last) }

// Bound lists the range's ports that something has bound on ip, by TCP or UDP.
func (r Range) Bound(ip string) (bound []string) {
	for port := r.First; port <= r.Last; port++ {
		address := hostPort(ip, port)
		if l, err := net.Listen("tcp", address); err == nil {
			l.Close()
		} else {
			bound = append(bound, "tcp "+address)
		}
		if c, err := net.ListenPacket("udp", address); err == nil {
			c.Close()
		} else {
			bound = append(bound, "udp "+address)
		}
	}
	return bound
}

func hostPort(ip string, port int) string { return net.JoinHostPort(ip, fmt.Sprint(port)) }
