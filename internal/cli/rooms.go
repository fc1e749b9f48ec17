package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/display"
)

func (p Process) rooms() *cobra.Command {
	request := &lobbyv1.ListRoomsRequest{PageSize: pageSize, Metadata: map[string]string{}, Compare: map[string]*lobbyv1.Comparison{}}
	cmd := &cobra.Command{Use: "rooms", Short: "List the open rooms", Args: noArgs}
	cmd.Flags().StringVar(&request.Mode, "mode", "", "only those of this mode")
	where := cmd.Flags().StringArray("where", nil, "only those whose metadata meets a `condition`: KEY=TEXT, or a comparison such as 'KEY>=10'; can be repeated")
	cmd.Flags().Int32Var(&request.MinFreePlaces, "min-free-places", 0, "only those that would admit this many more members")
	cmd.Flags().Var(orderFlag{request}, "order", "fullest, newest, or by a number in the metadata: lowest:KEY or highest:KEY")
	state := stateVar[lobbyv1.RoomState](cmd.Flags())
	return p.calling(cmd, func(ctx context.Context, r *remote, _ []string) error {
		request.State, request.OmitMembers = state(), !r.json
		for _, condition := range *where {
			if err := addCondition(request, condition); err != nil {
				return fmt.Errorf("--where %q: %w", condition, err)
			}
		}
		list, err := askAll(ctx, r.Rooms().ListRooms, request, &request.PageToken)
		if err != nil {
			return err
		}
		return r.show(list, func() {
			header := row{"ID", "CODE", "STATE", "MODE", "MEMBERS", "OWNER", "AGE", "REASON", "NAME"}
			table(r.printer, "rooms", list.Rooms, header, func(room *lobbyv1.Room) row {
				return row{
					room.Id, room.Code, display.Name(room.State), room.Mode, ratio(countOf(room.MemberCount, room.Members), room.Capacity+room.SpectatorCapacity),
					room.OwnerId, age(room.CreatedAt), cmp.Or(room.ClosedReason, room.LastReason), room.Name,
				}
			})
		})
	})
}

// countOf returns the count that was asked for in place of a list. A node of the last release sends the list.
func countOf[T any](count *int32, list []T) int32 { return *cmp.Or(count, new(int32(len(list)))) }
