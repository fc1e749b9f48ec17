package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/lobbynode/lobbynode/test/rig"
)

// profile has lobbynode's nodes profile their CPU and allocations for about d, if -profile
// asks for that. The function that it returns waits until the files are written.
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
		for kind, extension := range map[string]string{"profile": "pprof", "allocs": "allocs"} {
			all.Go(func() error {
				data, err := rig.Get(ctx, fmt.Sprintf("%s/debug/pprof/%s?seconds=%d", node.OpsURL, kind, max(1, d/time.Second)))
				if err != nil {
					return err
				}
				return os.WriteFile(stem+"."+node.Name+"."+extension, []byte(data), 0o644)
			})
		}
	}
	all.Go(func() error { return profileDriver(ctx, stem+".driver", d) })
	return all.Wait
}

// profileDriver shows what the Go client costs, since it shares the machine.
func profileDriver(ctx context.Context, path string, d time.Duration) error {
	var data bytes.Buffer
	if err := pprof.StartCPUProfile(&data); err != nil {
		return err
	}
	pause(ctx, d)
	pprof.StopCPUProfile()
	return os.WriteFile(path, data.Bytes(), 0o644)
}

func (l *lobby) cluster() *lobby { return l }

func slug(words string) string {
	return strings.Join(strings.FieldsFunc(words, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "-")
}
