package cli

import (
	"context"
	"net"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/display"
)

func (p Process) instances() *cobra.Command {
	request := &lobbyv1.ListInstancesRequest{PageSize: pageSize}
	cmd := &cobra.Command{Use: "instances", Short: "List game server processes, read their logs, type into them, stop them", Args: noArgs}
	flags := cmd.Flags()
	flags.StringVar(&request.Fleet, "fleet", "", "only those of this fleet")
	flags.StringVar(&request.Mode, "mode", "", "only those of this mode")
	flags.StringVar(&request.HostId, "host", "", "only those on the host with this `ID`")
	flags.StringVar(&request.MatchId, "match", "", "only the one that has the match with this `ID`")
	flags.StringVar(&request.Region, "region", "", "only those in this region")
	state := stateVar[lobbyv1.InstanceState](flags)
	cmd.AddCommand(
		p.instanceLogs(),
		p.instanceSend(),
		p.calling(&cobra.Command{Use: "stop ID", Short: "Stop an instance, ending its match", Args: takes(1, 1)}, stopInstance),
		p.calling(&cobra.Command{Use: "close ID", Short: "Close an instance's match to newcomers", Args: takes(1, 1)}, setNewcomers(true)),
		p.calling(&cobra.Command{Use: "reopen ID", Short: "Reopen an instance's match to newcomers", Args: takes(1, 1)}, setNewcomers(false)),
	)
	return p.calling(cmd, func(ctx context.Context, r *remote, _ []string) error {
		request.State, request.OmitSeats = state(), !r.json
		list, err := askAll(ctx, r.Instances().ListInstances, request, &request.PageToken)
		if err != nil {
			return err
		}
		return r.show(list, func() { r.showInstances(list.Instances...) })
	})
}

func (p printer) showInstances(instances ...*lobbyv1.Instance) {
	header := row{"ID", "FLEET", "MODE", "STATE", "HOST", "ADDRESS", "PLAYERS", "SEATS", "MATCH", "AGE", "REASON", "CPU", "MEMORY"}
	table(p, "instances", instances, header, func(i *lobbyv1.Instance) row {
		address := either(i.Port == 0, "", net.JoinHostPort(i.Address, strconv.Itoa(int(i.Port))))
		state := display.Name(i.State) + either(i.Warm && i.ClosedReason == "", " (warm)", "") + either(i.ClosedToNewcomers && i.ClosedReason == "", " (no newcomers)", "")
		return row{
			i.Id, i.Fleet, i.Mode, state, i.HostId, address, i.Players,
			ratio(countOf(i.SeatCount, i.Seats), i.Capacity+i.SpectatorCapacity), i.MatchId, age(i.CreatedAt), i.ClosedReason,
			either(i.Usage != nil, coresOf(i.Usage.GetCpu(), i.CpuLimit), ""), either(i.Usage != nil, memoryOf(i.Usage.GetMemoryBytes(), i.MemoryLimitBytes), ""),
		}
	})
}

func stopInstance(ctx context.Context, r *remote, args []string) error {
	stopped, err := r.Instances().StopInstance(ctx, &lobbyv1.StopInstanceRequest{InstanceId: args[0]})
	if err != nil {
		return err
	}
	return r.show(stopped, func() { r.showInstances(stopped.Instance) })
}

func setNewcomers(closed bool) func(context.Context, *remote, []string) error {
	return func(ctx context.Context, r *remote, args []string) error {
		set, err := r.Instances().SetNewcomers(ctx, &lobbyv1.SetNewcomersRequest{InstanceId: args[0], Closed: closed})
		if err != nil {
			return err
		}
		return r.show(set, func() { r.showInstances(set.Instance) })
	}
}
