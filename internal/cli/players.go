package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/display"
)

func (p Process) players() *cobra.Command {
	cmd := &cobra.Command{Use: "players ID", Short: "Say where a player is, and why they are not in a match", Args: takes(1, 1)}
	return p.calling(cmd, func(ctx context.Context, r *remote, args []string) error {
		e, err := r.Inspect().ExplainPlayer(ctx, &lobbyv1.ExplainPlayerRequest{PlayerId: args[0], OmitMembers: !r.json})
		if err != nil {
			return err
		}
		return r.show(e, func() { r.showPlayer(e) })
	})
}

func (p printer) showPlayer(e *lobbyv1.ExplainPlayerResponse) {
	p.line("%s", e.Summary)
	p.line("")
	facts := []row{
		{"Player", e.PlayerId}, {"Waiting for", e.WaitingFor}, {"Waited", showWait(e.Ticket.GetWaited())},
		{"Version", e.Session.GetVersion()}, {"Lease left", showWait(e.Session.GetLeaseLeft())},
		{"Room", e.Room.GetId()}, {"Mode", e.Room.GetMode()}, {"Fleet", e.Fleet.GetName()},
		{"Instance", e.Instance.GetId()}, {"Match", e.Instance.GetMatchId()},
		{"Seat", either(e.Seat == nil, "", display.Name(e.Seat.GetState()))},
	}
	for _, penalty := range e.Penalties {
		facts = append(facts, row{"Ban's reason", penalty.Reason})
	}
	p.rows(slices.DeleteFunc(facts, func(fact row) bool { return fact[1] == "" })...)
}
