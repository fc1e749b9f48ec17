package game

import (
	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// HasRoom reports whether a host can take another instance.
func HasRoom(h *pb.Host) bool {
	return h.State == lobbyv1.HostState_HOST_STATE_ONLINE && !h.Draining && h.Instances < h.Capacity
}
