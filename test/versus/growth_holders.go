package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/lobbynode/lobbynode/test/rig"
)

const (
	// perHolder keeps each process of players within a usual limit on open files.
	perHolder = 10_000
	keyEnv    = "VERSUS_KEY"
	holding   = "every party is full"
)

// holders are processes of `versus hold`.
type holders struct {
	*lobby
	processes []*rig.Process
	players   int
}

func (h *holders) grow(ctx context.Context, players int) error {
	self, err := os.Executable()
	for err == nil && h.players < players {
		n, name := min(perHolder, players-h.players), fmt.Sprint("holder", len(h.processes))
		p := &rig.Process{Name: name, LogPath: filepath.Join(h.Dir, name+".log"), Env: []string{keyEnv + "=" + h.RootKey}, Args: []string{
			self, "hold", "-servers", strings.Join(h.URLs(), ","), "-first", strconv.Itoa(h.players), "-players", strconv.Itoa(n),
		}}
		h.processes, h.players = append(h.processes, p), h.players+n
		if err = p.Start(); err == nil {
			err = h.present(ctx)
		}
	}
	return err
}

// present waits until every player has a socket, and fails at once if one has lost their party.
func (h *holders) present(ctx context.Context) error {
	return await(ctx, func(context.Context) error {
		for _, p := range h.processes {
			if !p.Running() {
				return fmt.Errorf("%w, after this:\n%s", rig.ErrNever, p.Tail(5))
			}
			if !strings.Contains(p.Log(), holding) {
				return fmt.Errorf("%s is still seating its players", p.Name)
			}
		}
		return nil
	})
}

func (h *holders) stop() (err error) {
	for _, p := range h.processes {
		err = errors.Join(err, p.Kill())
	}
	return err
}
