package rig

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"
)

// Patience is how long the test helpers wait for anything. It is long because it
// is only ever spent on a failure.
const Patience = 60 * time.Second

// Main builds the programs into *bin, runs the tests, and removes the programs:
//
//	func TestMain(m *testing.M) { os.Exit(rig.Main(m, &bin, rig.BuildOptions{})) }
func Main(m *testing.M, bin *Binaries, o BuildOptions) int {
	dir, err := os.MkdirTemp("", "lobbynode-rig-")
	if err == nil {
		defer os.RemoveAll(dir)
		*bin, err = Build(context.Background(), dir, o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return m.Run()
}

// New starts a cluster that ends with the test, and prints its logs if the test
// fails. Dir defaults to a temporary directory.
func New(t testing.TB, cfg Config) *Cluster {
	t.Helper()
	if cfg.Dir == "" {
		cfg.Dir = t.TempDir()
	}
	c, err := Start(Context(t), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Log("\n" + c.Tails(30))
		}
	})
	return c
}

// Context returns a context that ends after [Patience], or with the test.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Eventually fails the test unless check returns nil within [Patience].
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	if err := Until(Context(t), check); err != nil {
		t.Fatal(err)
	}
}
