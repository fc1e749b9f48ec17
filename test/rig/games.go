package rig

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A GameProcess is a live game server, or a child of one.
type GameProcess struct {
	PID        int
	InstanceID string
}

// Games finds the game processes under a process that was started with
// TMPDIR=dir. Games inherit that variable and outlive their agent, so a
// directory of the caller's own marks them when parentage no longer does.
func Games(dir string) (games []GameProcess, err error) {
	all, err := environments()
	for pid, env := range all {
		if !slices.Contains(env, "TMPDIR="+dir) {
			continue
		}
		for _, v := range env {
			if id, ok := strings.CutPrefix(v, "LOBBY_INSTANCE_ID="); ok {
				games = append(games, GameProcess{pid, id})
			}
		}
	}
	return games, err
}

// KillGames ends the processes that [Games] finds, and waits until they are gone.
func KillGames(dir string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return Until(ctx, func() error {
		games, err := Games(dir)
		for _, game := range games {
			err = fmt.Errorf("process %d outlives SIGKILL", game.PID)
			_ = syscall.Kill(game.PID, syscall.SIGKILL) // the next look says whether it worked
		}
		return err
	})
}
