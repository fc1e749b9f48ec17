package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// nakamaConfig listens only on loopback. Its queues are long enough to drop nothing
// under this load, and its matchmaker runs each second, where the default is 15.
const nakamaConfig = `
name: versus
data_dir: %[1]q
logger: {level: error}
database: {address: [%[2]q]}
session: {token_expiry_sec: 7200, refresh_token_expiry_sec: 14400}
socket: {address: %[3]q, port: %[4]d, outgoing_queue_size: 256}
console: {address: %[3]q, port: %[5]d}
tracker: {event_queue_size: 65536}
matchmaker: {interval_sec: 1}
`

// nakama is one Nakama process and its database.
type nakama struct {
	*peer
	db *postgres
}

func openNakama(ctx context.Context, s *settings, dir string) (venue, error) {
	p, err := newPeer(7)
	if err != nil {
		return nil, err
	}
	n := &nakama{peer: p}
	if err := n.start(ctx, s.nakama, dir); err != nil {
		return nil, errors.Join(err, n.close())
	}
	return n, nil
}

func (n *nakama) start(ctx context.Context, program, dir string) (err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	// It also listens one port below its API, and three below its console.
	ip, api, console := n.block.IP(0), n.block.Ports(2).Last, n.block.Ports(4).Last
	if n.db, err = startPostgres(ctx, dir, ip, n.block.Port()); err != nil {
		return err
	}
	config := filepath.Join(dir, "nakama.yml")
	if err := os.WriteFile(config, fmt.Appendf(nil, nakamaConfig, filepath.Join(dir, "nakama"), n.db.address, ip, api, console), 0o600); err != nil {
		return err
	}
	const noTelemetry = "NAKAMA_TELEMETRY=0"
	// This fails until the database has started.
	if err := await(ctx, func(ctx context.Context) error {
		return run(ctx, "env", noTelemetry, program, "migrate", "up", "--config", config)
	}); err != nil {
		return err
	}
	n.address, n.Name, n.LogPath = fmt.Sprint(ip, ":", api), "Nakama", filepath.Join(dir, "nakama.log")
	n.Args, n.Env = []string{program, "--config", config}, []string{noTelemetry}
	return n.serve(ctx, n)
}

func (n *nakama) pids() []int { return append(n.db.pids(), n.PID()) }

func (n *nakama) close() error {
	err := n.peer.close()
	if n.db != nil {
		err = errors.Join(err, n.db.stop())
	}
	return err
}

// nakamaKey is the default server key, which a game's clients all know.
var nakamaKey = "Basic " + base64.StdEncoding.EncodeToString([]byte("defaultkey:"))

func (n *nakama) login(ctx context.Context, i int) (player, error) {
	var got struct{ Token string }
	err := n.post(ctx, "/v2/account/authenticate/custom?create=true", nakamaKey, fmt.Sprintf(`{"id":%q}`, playerID(i)), &got)
	if err != nil {
		return nil, err
	}
	p := &nakamaPlayer{present: map[string]bool{}}
	p.line, err = n.dial(ctx, "/ws?format=protobuf&token="+got.Token, p.receive)
	return p, err
}
