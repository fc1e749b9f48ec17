package network

import (
	"strings"
	"testing"
)

func TestNothingIsMadeOutsideASandbox(t *testing.T) {
	t.Setenv("PATH", t.TempDir()) // Should the guard fail, no command can run.
	for _, claim := range []string{"", "1"} {
		t.Setenv(insideEnv, claim)
		if _, err := New("host"); err == nil || !strings.Contains(err.Error(), "refusing") {
			t.Errorf("with %s=%q: %v", insideEnv, claim, err)
		}
	}
}
