package sweep

import (
	"maps"
	"slices"
	"testing"

	"github.com/spf13/cobra"

	"github.com/lobbynode/lobbynode/internal/cli"
)

// listNothing are the commands that reach a cluster and need no entry. Each changes or
// follows something through methods that have one, or makes whatever calls it is told to.
var listNothing = []string{
	"lobbynode apply", "lobbynode backup restore", "lobbynode bench", "lobbynode builds push", "lobbynode builds remove",
	"lobbynode call", "lobbynode demo", "lobbynode fleets rollback", "lobbynode game rollback",
	"lobbynode hosts drain", "lobbynode hosts scale ec2", "lobbynode hosts scale local", "lobbynode instances send", "lobbynode instances stop",
	"lobbynode keys create", "lobbynode keys revoke", "lobbynode keys signing retire", "lobbynode keys signing rotate",
	"lobbynode ban", "lobbynode pardon", "lobbynode instances close", "lobbynode instances reopen", "lobbynode queues record",
	"lobbynode nodes drain", "lobbynode nodes election-timeout", "lobbynode nodes remove", "lobbynode nodes voters", "lobbynode nodes wait",
	"lobbynode shards split",
}

// subjects lists the API's methods, and the commands that reach a cluster.
func subjects() []string {
	return append(slices.Sorted(maps.Keys(methods())), remoteCommands(cli.Process{}.Root())...)
}

func remoteCommands(cmd *cobra.Command) (paths []string) {
	if cmd.Flags().Lookup("servers") != nil && cmd.Name() != "agent" {
		paths = append(paths, cmd.CommandPath())
	}
	for _, sub := range cmd.Commands() {
		paths = append(paths, remoteCommands(sub)...)
	}
	return paths
}

// gaps says what is missing from the entries, or wrong with them.
func gaps(entries []entry) (found []string) {
	all, covered, names := subjects(), slices.Clone(listNothing), map[string]bool{}
	for _, e := range entries {
		if e.in == 0 {
			found = append(found, e.name+" has no dimension")
		}
		if names[e.name] {
			found = append(found, e.name+" is the name of two entries")
		}
		covered, names[e.name] = append(covered, e.subject()), true
	}
	for _, subject := range covered {
		if !slices.Contains(all, subject) {
			found = append(found, subject+" is no method, and no command that reaches a cluster")
		}
	}
	for _, subject := range all {
		if !slices.Contains(covered, subject) {
			found = append(found, subject+" has no entry")
		}
	}
	return found
}

func checkEntries(t *testing.T) {
	for _, gap := range gaps(entries()) {
		t.Errorf("%s; `go doc ./test/sweep` says how to write one", gap)
	}
}

func TestEveryMethodAndCommandHasAnEntry(t *testing.T) { checkEntries(t) }

func TestGapsAreFound(t *testing.T) {
	flawed := slices.DeleteFunc(entries(), func(e entry) bool { return e.subject() == "JoinRoom" || e.subject() == "lobbynode queues explain" })
	flawed = append(flawed, entry{name: "GetRoom, nowhere"}, entry{name: "GetRoom", in: rooms}, entry{name: "JoinRooms", in: rooms})
	for _, want := range []string{
		"GetRoom, nowhere has no dimension",
		"GetRoom is the name of two entries",
		"JoinRooms is no method, and no command that reaches a cluster",
		"JoinRoom has no entry",
		"lobbynode queues explain has no entry",
	} {
		if got := gaps(flawed); !slices.Contains(got, want) {
			t.Errorf("%q is not among %q", want, got)
		}
	}
}
