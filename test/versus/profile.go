package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/lobbynode/lobbynode/test/rig"
)

// profile has lobbynode's nodes profile their CPU for about d, if -profile asks for
// that. The function that it returns waits until the files are written.
func profile(ctx context.Context, sys servers, label string, d time.Duration) (saved func() error) {
	var all errgroup.Group
	ours, ok := sys.(interface{ cluster() *lobby })
	if !ok || ours.cluster().profiles == "" {
		return all.Wait
	}
	l := ours.cluster()
	stem := filepath.Join(l.profiles, slug(l.doing+" "+label))
	log.Printf("  go tool pprof %s.*.pprof", stem)
	for _, node := range l.Nodes {
		all.Go(func() error {
			data, err := rig.Get(ctx, fmt.Sprintf("%s/debug/pprof/profile?seconds=%d", node.OpsURL, max(1, d/time.Second)))
			if err != nil {
				return err
			}
			return os.WriteFile(stem+"."+node.Name+".pprof", []byte(data), 0o644)
		})
	}
	return all.Wait
}

func (l *lobby) cluster() *lobby { return l }

func slug(words string) string {
	return strings.Join(strings.FieldsFunc(words, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "-")
}
