package hostid

import "testing"

// Stored hosts are keyed by this ID, so the derivation can never change.
func TestIDIsStable(t *testing.T) {
	if got, want := Of("secret"), "h-fo4a2u33dwr6hc6t"; got != want {
		t.Fatalf("Of = %q, want %q", got, want)
	}
}
