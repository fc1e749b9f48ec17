package key

import (
	"strconv"
	"strings"

	"github.com/lobbynode/lobbynode/fsm"
)

const (
	// Partitions is how many each mode's queue has. They count from 1. A fixed number bounds
	// their cost, however many values players bring, and lets a reader name them all.
	Partitions = 16
	// Whole stands for the partition in format 1, where a mode has one queue, on the control shard.
	Whole = 0
)

// Queue returns the key of the [pb.Queue] that is one partition of a mode's queue.
func Queue(mode string, partition uint32) fsm.Key {
	if partition == Whole {
		return WholeQueueTag.Key(mode)
	}
	return QueueTag.Key(strconv.Itoa(int(partition)) + "/" + mode)
}

// Queues returns the keys of a mode's partitions, in order.
func Queues(mode string) []fsm.Key {
	keys := make([]fsm.Key, Partitions)
	for i := range keys {
		keys[i] = Queue(mode, uint32(i+1))
	}
	return keys
}

// ModeOf returns the mode of a queue, or of one of its sub-rows.
func ModeOf(k fsm.Key) string {
	if k.Tag() == WholeQueueTag {
		return k.ID()
	}
	_, mode, _ := strings.Cut(k.ID(), "/")
	return mode
}
