package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// A Process is a command that can be broken and started again. Its output, over
// all its runs, goes to LogPath. It is safe for concurrent use.
type Process struct {
	Name string
	// Args and Env, which adds to the test's own, are read at each start.
	Args, Env []string
	LogPath   string

	mu  sync.Mutex
	run *run
}

type run struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error // set before done closes
}

func (r *run) live() bool {
	if r == nil {
		return false
	}
	select {
	case <-r.done:
		return false
	default:
		return true
	}
}

// Start runs the command, and does not wait for it to be ready.
func (p *Process) Start() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.run.live() {
		return fmt.Errorf("%s is running already", p.Name)
	}
	log, err := os.OpenFile(p.LogPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	r := &run{cmd: exec.Command(p.Args[0], p.Args[1:]...), done: make(chan struct{})}
	r.cmd.Env, r.cmd.Stdout, r.cmd.Stderr, r.cmd.SysProcAttr = environ(p.Env...), log, log, dieWithParent()
	if err := r.cmd.Start(); err != nil {
		return fmt.Errorf("starting %s: %w", p.Name, err)
	}
	p.run = r
	go func() {
		r.err = r.cmd.Wait()
		close(r.done)
	}()
	return nil
}

// environ leaves out the settings that a developer has for a cluster of their own.
func environ(more ...string) []string {
	own := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LOBBY") })
	return append(own, more...)
}

func (p *Process) current() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.run
}

// Running reports whether the process exists, frozen or not.
func (p *Process) Running() bool { return p.current().live() }

// PID is zero if the process is not running.
func (p *Process) PID() int {
	if r := p.current(); r.live() {
		return r.cmd.Process.Pid
	}
	return 0
}

// Signal signals the process alone, not its games. If it has ended, nothing happens.
func (p *Process) Signal(s syscall.Signal) error {
	if r := p.current(); r.live() {
		if err := r.cmd.Process.Signal(s); !errors.Is(err, os.ErrProcessDone) {
			return err
		}
	}
	return nil
}

// Wait returns how the last run ended: nil for exit status 0.
func (p *Process) Wait() error {
	r := p.current()
	if r == nil {
		return nil
	}
	<-r.done
	return r.err
}

// Kill sends SIGKILL and waits until the process is gone.
func (p *Process) Kill() error {
	if err := p.Signal(syscall.SIGKILL); err != nil {
		return err
	}
	_ = p.Wait() // "signal: killed"
	return nil
}

// Terminate sends SIGTERM, thaws the process, and returns how it ended.
func (p *Process) Terminate() error {
	if err := errors.Join(p.Signal(syscall.SIGTERM), p.Cont()); err != nil {
		return err
	}
	return p.Wait()
}

// Stop freezes the process.
func (p *Process) Stop() error { return p.Signal(syscall.SIGSTOP) }

// Cont thaws the process.
func (p *Process) Cont() error { return p.Signal(syscall.SIGCONT) }

// Restart kills the process if it is running, and starts it.
func (p *Process) Restart() error {
	if err := p.Kill(); err != nil {
		return err
	}
	return p.Start()
}

// Log returns all the output so far.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.LogPath) // absent until the first start
	return string(text)
}

// Tail returns the last lines of output, under the process's name.
func (p *Process) Tail(lines int) string {
	all := strings.Split(strings.TrimSpace(p.Log()), "\n")
	return fmt.Sprintf("--- %s\n%s\n", p.Name, strings.Join(all[max(0, len(all)-lines):], "\n"))
}
