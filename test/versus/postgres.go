package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/lobbynode/lobbynode/test/rig"
)

// postgres is a new database, run by Debian's programs with fsync on.
type postgres struct {
	*rig.Process
	// address is in the form that Nakama takes.
	address string
}

func startPostgres(ctx context.Context, dir, ip string, port int) (*postgres, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // The pattern is valid.
	if len(found) == 0 {
		return nil, errors.New("-nakama needs PostgreSQL: apt-get install postgresql")
	}
	home, password := filepath.Join(dir, "postgres"), rand.Text()
	data, passwordFile := filepath.Join(home, "data"), filepath.Join(home, "password")
	if err := errors.Join(os.Mkdir(home, 0o700), os.WriteFile(passwordFile, []byte(password), 0o600)); err != nil {
		return nil, err
	}
	var as []string
	if os.Geteuid() == 0 { // PostgreSQL does not run as root.
		as = []string{"setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups", "--pdeathsig=QUIT"}
		if err := errors.Join(os.Chmod(dir, 0o711), run(ctx, "chown", "-R", "postgres:", home)); err != nil {
			return nil, err
		}
	}
	program := func(name string, args ...string) []string {
		return slices.Concat(as, []string{filepath.Join(found[len(found)-1], name)}, args)
	}
	if err := run(ctx, program("initdb", "--no-sync", "--username=postgres", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--pwfile="+passwordFile, data)...); err != nil {
		return nil, fmt.Errorf("making a database, in a -dir that its user must be able to reach: %w", err)
	}
	p := &postgres{address: fmt.Sprintf("postgres:%s@%s:%d/postgres?sslmode=disable", password, ip, port), Process: &rig.Process{
		Name: "PostgreSQL", LogPath: filepath.Join(dir, "postgres.log"),
		Args: program("postgres", "-D", data, "-h", ip, "-p", strconv.Itoa(port), "-k", "", "-c", "max_connections=200", "-c", "shared_buffers=1GB"),
	}}
	return p, p.Start()
}

// pids leaves out the workers that come and go, so PostgreSQL is not charged for vacuuming.
func (p *postgres) pids() []int {
	all := []int{p.PID()}
	processes, _ := procfs.AllProcs() // Reading the CPU will report a missing /proc.
	for _, process := range processes {
		if stat, err := process.Stat(); err != nil || stat.PPID != all[0] {
			continue
		}
		if title, err := process.CmdLine(); err == nil && len(title) > 0 && !strings.Contains(title[0], "autovacuum worker") {
			all = append(all, process.PID)
		}
	}
	return all
}

// stop is PostgreSQL's immediate shutdown, which takes its children with it.
func (p *postgres) stop() error {
	err := p.Signal(syscall.SIGQUIT)
	_ = p.Wait() // Its data is of no more use.
	return err
}

func run(ctx context.Context, command ...string) error {
	if out, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", filepath.Base(command[0]), err, out)
	}
	return nil
}
