// Package key names every entity, and the tables that are read from outside
// their rules. It is part of lobbynode's implementation, not its public API.
package key

import (
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// The kinds of entity. Tags are stored, so they are permanent.
const (
	PlayerTag   fsm.Tag = 'p'
	RoomTag     fsm.Tag = 'r'
	InstanceTag fsm.Tag = 'i'
	MatchTag    fsm.Tag = 'm'
	NextRoomTag fsm.Tag = 'n'
	EventTag    fsm.Tag = 'e'
	QueueTag    fsm.Tag = 'q'

	FleetTag       fsm.Tag = 'F'
	HostTag        fsm.Tag = 'H'
	DispatcherTag  fsm.Tag = 'D'
	GameTag        fsm.Tag = 'G'
	KeyringTag     fsm.Tag = 'K'
	RoomPermitsTag fsm.Tag = 'P'
	WholeQueueTag  fsm.Tag = 'Q'
	HostRegionsTag fsm.Tag = 'O'
	NodesTag       fsm.Tag = 'N'
	RestoreTag     fsm.Tag = 'R'
	CatalogTag     fsm.Tag = 'B'
	HostDemandTag  fsm.Tag = 'C'
	WantedTag      fsm.Tag = 'W'

	SettingsTag   fsm.Tag = '1'
	MatchIndexTag fsm.Tag = '2'
	FileIndexTag  fsm.Tag = '3'

	PermitStockTag fsm.Tag = '7'
)

// The entities of which a cluster has one.
const (
	// Dispatcher finds the fleet for a bare spawn.
	Dispatcher = fsm.Key(DispatcherTag) + "/"
	// Game holds the applied game file, a [pb.Settings].
	Game = fsm.Key(GameTag) + "/"
	// Keyring holds a [pb.Keyring].
	Keyring = fsm.Key(KeyringTag) + "/"
	// RoomPermits holds a [pb.RoomPermits].
	RoomPermits = fsm.Key(RoomPermitsTag) + "/"
	// Nodes holds the cluster's nodes and where its replicas are.
	Nodes = fsm.Key(NodesTag) + "/"
	// Restore holds a [pb.Restore].
	Restore = fsm.Key(RestoreTag) + "/"
	// Catalog holds a [pb.Catalog].
	Catalog = fsm.Key(CatalogTag) + "/"
	// HostDemand holds a [pb.HostDemand].
	HostDemand = fsm.Key(HostDemandTag) + "/"
	// HostRegions holds a [pb.HostRegions].
	HostRegions = fsm.Key(HostRegionsTag) + "/"
	// WantedBuilds holds a [pb.WantedBuilds].
	WantedBuilds = fsm.Key(WantedTag) + "/"
)

// Tables that are read from outside their rules.
const (
	// HostDuties has one sub-row, with no name.
	HostDuties fsm.Table[pb.Duties, *pb.Duties] = 'd'
	// HostInstances are those that count against a host, named by ID.
	HostInstances fsm.Table[pb.Share, *pb.Share] = 'i'
	// AllMatches lists every finished match of a shard, in the order that they finished.
	AllMatches fsm.Table[pb.IndexEntry, *pb.IndexEntry] = 'a'
	// AllEvents lists every event of a shard, in the order that they were recorded.
	AllEvents fsm.Table[pb.IndexEntry, *pb.IndexEntry] = 'v'
	// Banned has a copy of each of a player's bans, named by kind, so that a backup need not read every player.
	Banned fsm.Table[pb.Ban, *pb.Ban] = 'b'
	// UndeliveredMatches lists the matches and events whose webhook is still owed.
	UndeliveredMatches fsm.Table[pb.IndexEntry, *pb.IndexEntry] = 'u'
	// StoredFiles lists a shard's matches that have files in the store, in the order that those came.
	StoredFiles fsm.Table[pb.FileEntry, *pb.FileEntry] = 'f'
	// RoomChat has one sub-row, with no name.
	RoomChat fsm.Table[pb.Chat, *pb.Chat] = 'c'
	// Tickets are a queue's, named by room ID.
	Tickets fsm.Table[pb.Ticket, *pb.Ticket] = 't'
	// BackfillRequests are a queue's, named by match ID.
	BackfillRequests fsm.Table[pb.BackfillRequest, *pb.BackfillRequest] = 'o'
	// GameVersions are the game file's recent ones, named by [fsm.Ordinal].
	GameVersions fsm.Table[pb.GameVersion, *pb.GameVersion] = 'v'
	// PushedBuilds are the catalog's, by name.
	PushedBuilds fsm.Table[pb.PushedBuild, *pb.PushedBuild] = 'b'
	// RemovedBuilds are the catalog's, by name.
	RemovedBuilds fsm.Table[pb.RemovedBuild, *pb.RemovedBuild] = 'r'
)

// Player returns the key of a [pb.Player].
func Player(id string) fsm.Key { return PlayerTag.Key(id) }

// Room returns the key of a [pb.Room], from its ID or its canonical code.
func Room(idOrCode string) fsm.Key { return RoomTag.Key(CodeOf(idOrCode)) }

// Chat returns the key of a room's [pb.Chat].
func Chat(roomID string) fsm.Key { return RoomChat.Key(Room(roomID), "") }

// Instance returns the key of a [pb.Instance].
func Instance(id string) fsm.Key { return InstanceTag.Key(id) }

// Match returns the key of a [pb.Match].
func Match(id string) fsm.Key { return MatchTag.Key(id) }

// Event returns the key of a [pb.Event].
func Event(id string) fsm.Key { return EventTag.Key(id) }

// Listing returns the table of a match index that has all of its events, or all of its matches.
func Listing(events bool) fsm.Table[pb.IndexEntry, *pb.IndexEntry] {
	if events {
		return AllEvents
	}
	return AllMatches
}

// Indexed returns the key of the match or the event that an entry of a match index stands for.
func Indexed(e *pb.IndexEntry) fsm.Key {
	if e.EventId != "" {
		return Event(e.EventId)
	}
	return Match(e.MatchId)
}

// Fleet returns the key of a [pb.Fleet].
func Fleet(name string) fsm.Key { return FleetTag.Key(name) }

// PushedBuild returns the key of a [pb.PushedBuild], which rules in the control shard can [fsm.Peek] at.
func PushedBuild(name string) fsm.Key { return PushedBuilds.Key(Catalog, name) }

// Host returns the key of a [pb.Host].
func Host(id string) fsm.Key { return HostTag.Key(id) }

// Duties returns the key of a host's [pb.Duties].
func Duties(hostID string) fsm.Key { return HostDuties.Key(Host(hostID), "") }

// Settings returns the key of a shard's copy of the [pb.Settings].
func Settings(g fsm.Shard) fsm.Key { return settings[g] }

// settings is made once, as nearly every step reads them.
var settings = func() (keys [fsm.MaxShards + 1]fsm.Key) {
	for g := range keys {
		keys[g] = SettingsTag.In(fsm.Shard(g))
	}
	return keys
}()

// MatchIndex returns the key of a data shard's [pb.MatchIndex].
func MatchIndex(g fsm.Shard) fsm.Key { return MatchIndexTag.In(g) }

// PermitStock returns the key of a data shard's [pb.PermitStock].
func PermitStock(g fsm.Shard) fsm.Key { return PermitStockTag.In(g) }

// FileIndex returns the key of a data shard's [pb.FileIndex].
func FileIndex(g fsm.Shard) fsm.Key { return FileIndexTag.In(g) }
