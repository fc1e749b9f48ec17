package faultpoint_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/lobbynode/lobbynode/shard/faultpoint"
)

func TestOnlyTheFaultsBuildHasHooks(t *testing.T) {
	for tags, want := range map[string]bool{"": false, "faults": true} {
		path := filepath.Join(t.TempDir(), "lobbynode")
		build := exec.CommandContext(t.Context(), "go", "build", "-tags", tags, "-ldflags", "-w", "-o", path, "../../cmd/lobbynode")
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		binary, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, trace := range []string{faultpoint.Env, string(faultpoint.AfterDelivery), string(faultpoint.DiskHung), "faultpoint.Point.read"} {
			if got := bytes.Contains(binary, []byte(trace)); got != want {
				t.Errorf("built with tags %q, the binary contains %q: %t", tags, trace, got)
			}
		}
	}
}
