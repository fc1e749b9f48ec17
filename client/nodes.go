package client

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// anyNode stands in for a node's URL until an attempt has picked one.
	anyNode = "http://lobbynode.invalid"
	// A connection that is silent for pingAfter is pinged, and dropped if it
	// stays silent for as long again.
	pingAfter = 2 * time.Second
)

// nodes holds the connections to a cluster, and remembers which node answers.
type nodes struct {
	urls          []*url.URL
	pulses        []pulse // by node
	preferred     atomic.Int64
	plain, secure *http.Transport
	tls           *tls.Config
	retryFor      time.Duration
	methods       sync.Map // see method
}

func newNodes(servers []string, config *tls.Config, retryFor time.Duration) (*nodes, error) {
	n := &nodes{plain: newTransport(), secure: newTransport(), tls: config.Clone(), retryFor: retryFor}
	for i, server := range servers {
		u, err := url.Parse(strings.TrimSpace(server))
		// The text is not quoted, as a URL can hold a password.
		if err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || (u.Scheme != "http" && u.Scheme != "https") {
			return nil, fmt.Errorf("server %d of %d is not a URL of the form http://HOST:7300 or https://HOST", i+1, len(servers))
		}
		n.urls = append(n.urls, u)
	}
	if len(n.urls) == 0 {
		return nil, errors.New("no servers were given; name at least one, such as http://127.0.0.1:7300")
	}
	n.pulses = make([]pulse, len(n.urls))
	n.plain.Protocols.SetUnencryptedHTTP2(true)
	n.secure.Protocols.SetHTTP2(true)
	n.secure.Protocols.SetHTTP1(true)
	n.secure.Proxy = http.ProxyFromEnvironment
	n.secure.TLSClientConfig = config.Clone()
	// Starting anywhere spreads many clients over the nodes.
	n.preferred.Store(rand.Int64N(int64(len(n.urls))))
	return n, nil
}

func newTransport() *http.Transport {
	return &http.Transport{
		Protocols:           new(http.Protocols),
		DialContext:         (&net.Dialer{Timeout: 2 * pingAfter}).DialContext,
		TLSHandshakeTimeout: 2 * pingAfter,
		IdleConnTimeout:     50 * time.Second, // before a balancer closes it, commonly at 60 s
		HTTP2:               &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter, WriteByteTimeout: 2 * pingAfter},
	}
}

// after returns the node to try when one has failed, and steers new calls there.
func (n *nodes) after(failed int64) int64 {
	n.preferred.CompareAndSwap(failed, n.next(failed))
	return n.next(failed)
}

func (n *nodes) next(node int64) int64 { return (node + 1) % int64(len(n.urls)) }

// send sends a request to a node. It follows no redirect.
func (n *nodes) send(node int64, request *http.Request) (*http.Response, error) {
	target := *n.urls[node]
	target.Path = strings.TrimRight(target.Path, "/") + request.URL.Path
	request.URL, request.Host = &target, target.Host
	if target.Scheme == "https" {
		return n.secure.RoundTrip(request)
	}
	return n.plain.RoundTrip(request)
}

// upgrader returns what opens a socket to a node, which takes HTTP/1.1.
func (n *nodes) upgrader(node int64) *http.Transport {
	t := newTransport()
	t.Protocols.SetHTTP1(true)
	t.DisableKeepAlives = true
	if n.urls[node].Scheme == "https" {
		t.Proxy, t.TLSClientConfig = http.ProxyFromEnvironment, n.tls.Clone()
	}
	if t.TLSClientConfig != nil {
		t.TLSClientConfig.NextProtos = nil
	}
	return t
}
