package gamefile

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// Changes lists how after differs from before, a line each. Empty settings mean
// the defaults. No line holds a secret, a variable's value or a URL's credentials.
func Changes(before, after *pb.Settings) []string {
	lobby := cmp.Or(after.GetLobby(), settings.DefaultLobby())
	lines := changed("lobby", lobbyFields(cmp.Or(before.GetLobby(), settings.DefaultLobby())), lobbyFields(lobby))
	lines = append(lines, changedTables("fleet", before.GetFleets(), after.GetFleets(), settings.DefaultFleet, fleetFields)...)
	lines = append(lines, changedTables("login", before.GetLogins(), after.GetLogins(), DefaultLogin, loginFields)...)
	return append(lines, changedTables("mode", before.GetModes(), after.GetModes(),
		func(name string) *pb.ModeSettings { return settings.DefaultMode(name, lobby) },
		func(mode *pb.ModeSettings) []field { return modeFields(mode, nil) })...)
}

type table interface {
	comparable
	proto.Message
	GetName() string
}

func changedTables[T table](kind string, before, after []T, defaults func(string) T, fields func(T) []field) (lines []string) {
	var none T
	for _, now := range after {
		path := kind + "." + now.GetName()
		if was := settings.Find(before, now.GetName()); was != none {
			if !proto.Equal(was, now) {
				lines = append(lines, changed(path, fields(was), fields(now))...)
			}
			continue
		}
		lines = append(lines, "+ "+path)
		usual := fields(defaults(now.GetName()))
		for i, f := range fields(now) {
			if f.value() != usual[i].value() {
				lines = append(lines, fmt.Sprintf("+ %s.%s = %s", path, f.key, f.show()))
			}
		}
	}
	for _, was := range before {
		if settings.Find(after, was.GetName()) == none {
			lines = append(lines, "- "+kind+"."+was.GetName())
		}
	}
	return lines
}

func changed(path string, before, after []field) (lines []string) {
	for i, now := range after {
		switch was := before[i]; {
		case was.value() == now.value():
		case was.show() == now.show():
			lines = append(lines, fmt.Sprintf("~ %s.%s: a hidden value changed", path, now.key))
		default:
			lines = append(lines, fmt.Sprintf("~ %s.%s: %s -> %s", path, now.key, was.show(), now.show()))
		}
	}
	return lines
}

func (f field) show() string {
	if f.shown != nil {
		return f.shown()
	}
	return f.value()
}
