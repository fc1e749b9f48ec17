// Package meta holds the rules of what a cluster has one of: its settings, its
// keys, its catalog of builds and its room permits. It is part of lobbynode's
// implementation, not its public API.
package meta

import (
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// Register adds the rules of settings, keys, builds and room permits.
func Register(rules *fsm.Rules) {
	game := fsm.Register(rules, fsm.Kind[pb.Settings]{Tag: key.GameTag})
	fsm.On(game, apply)
	fsm.On(game.Since(2), applyGame)
	fsm.On(game.Since(2), restoreHistory)

	copies := fsm.Register(rules, fsm.Kind[pb.Settings]{Tag: key.SettingsTag})
	fsm.On(copies.ToBothHalves(), replaceCopy)
	fsm.OnSplit(copies, func(*fsm.Tx, *pb.Settings, bool) {}) // Each half keeps its copy.

	ring := fsm.Register(rules, fsm.Kind[pb.Keyring]{Tag: key.KeyringTag, Due: keyringDue, Wake: wakeKeyring})
	fsm.On(ring, initSecrets)
	fsm.On(ring, addKey)
	fsm.On(ring, revokeKey)
	fsm.On(ring, rotateSecrets)
	fsm.On(ring, retireSecrets)

	catalog := fsm.Register(rules, fsm.Kind[pb.Catalog]{Tag: key.CatalogTag}).Since(2)
	fsm.On(catalog, addBuild)
	fsm.On(catalog, removeBuild)
	fsm.On(catalog, restoreBuilds)

	registerPermits(rules)
	registerStock(rules)
}
