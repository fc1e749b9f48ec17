package admin

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
)

// atFormat is a cluster that holds nothing but its format.
type atFormat struct {
	Cluster
	entity.ListGetter
	format uint32
}

func (c atFormat) Get(_ context.Context, k fsm.Key) (fsm.Row, error) {
	if k != fsm.FormatKey(fsm.Control) {
		return fsm.Row{}, nil
	}
	return fsm.Row{Data: fsm.Encode(&pb.ActiveFormat{Format: c.format})}, nil
}

func TestSeveralWebhookSecretsWaitForFormat2(t *testing.T) {
	secret := "whsec_" + strings.Repeat("test", 8)
	for _, c := range []struct {
		format  uint32
		secrets string
		want    string
	}{
		{1, secret, "<nil>"},
		{1, secret + " " + secret, "needs format 2"},
		{2, secret + " " + secret, "<nil>"},
	} {
		h, file := &Game{Cluster: atFormat{format: c.format}}, fmt.Sprintf("[lobby]\nwebhook_secret = %q", c.secrets)
		if _, err := h.ApplyGame(t.Context(), nil, &lobbyv1.ApplyGameRequest{File: file, DryRun: true}); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%q at format %d: got %v, want %s", c.secrets, c.format, err, c.want)
		}
	}
}
