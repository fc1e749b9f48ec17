package client

import (
	"errors"

	"connectrpc.com/connect"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
)

// Reason returns the stable name of a refusal, such as "room_full". It is empty
// for nil, for an unknown outcome, and for an error that no node sent.
func Reason(err error) string {
	refusal, ok := errors.AsType[*connect.Error](err)
	if !ok || OutcomeUnknown(err) {
		return ""
	}
	for _, detail := range refusal.Details() {
		value, _ := detail.Value() // nil for a type that this program lacks
		if reason, ok := value.(*lobbyv1.ErrorReason); ok {
			return reason.Reason
		}
	}
	return refusal.Meta().Get("Lobby-Reason")
}

// OutcomeUnknown reports whether the call that failed with err may have taken
// effect all the same. To find out, read the state, or set the requestId
// yourself and send it again.
func OutcomeUnknown(err error) bool {
	switch connect.CodeOf(err) {
	case connect.CodeUnavailable, connect.CodeDeadlineExceeded, connect.CodeCanceled, connect.CodeInternal, connect.CodeUnknown:
		return err != nil
	}
	return false
}
