package sweep

import (
	"fmt"
	"strings"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/test/populate"
)

// The modes that the sweep adds to those of package populate.
const (
	// careful matches a room of any size alone, and asks it to accept.
	careful = "careful"
	// picked has an external matcher.
	picked = "picked"
	// ruled has roles, block lists, maps and a rule in CEL.
	ruled = "ruled"
	// refilled starts a match for one player, and then sends it others of their rating.
	refilled = "refilled"
	// pooled runs a pushed build, with a warm server in each region.
	pooled = "pooled"
	// starved has a fleet that starts no server.
	starved = "starved"
)

const buildName = "first"

const matchRules = `
team_size     = 2
roles         = { tank = 1, healer = 1 }
rating        = "elo_{role}"
avoid         = "blocked"
common        = ["maps"]
queue_timeout = "1h"
rule          = [{ name = "crossplay", require = "a.platform == b.platform" }]
`

const tables = `
[fleet.pushed]
build         = "` + buildName + `"
command       = ["server"]
host_labels   = { tier = "fast" }
max_instances = 100000
warm_min      = 1
warm_cooldown = "0s"

[fleet.full]
command       = ["/stand-in"]
max_instances = 0

[mode.careful]
fleets           = ["stand-in"]
teams            = 1
team_size        = 2000
entry            = ["queue", "private"]
join_in_progress = true
rating           = "elo"
accept_timeout   = "1m"

[mode.picked]
fleets         = ["stand-in"]
teams          = 1
team_size      = 1
matcher        = "external"
accept_timeout = "1m"

[mode.refilled]
fleets            = ["stand-in"]
teams             = 1
team_size         = 4
join_in_progress  = true
rating            = "rating"
rating_window_max = 1000

[mode.pooled]
fleets    = ["pushed"]
teams     = 1
team_size = 1

[mode.starved]
fleets        = ["full"]
teams         = 1
team_size     = 1
queue_timeout = "1h"

[mode.ruled]
fleets = ["stand-in"]` + matchRules

// game records an event for each match, so that their list grows with the history, and lets servers
// take input. Neither can be in populate.Game, which the last release must accept too.
func game() string {
	return strings.NewReplacer(
		"[lobby]\n", "[lobby]\nevents = ['match.started']\n",
		"[fleet.stand-in]\n", "[fleet.stand-in]\nstdin = 'pipe'\n",
	).Replace(populate.Game) + tables
}

// title is one more fleet, with four modes and an identity provider.
func title(i int) string {
	return fmt.Sprintf(`
[fleet.title-%[1]d]
build    = %[2]q
command  = ["server", "--port", "{port}"]
env      = { TITLE = "%[1]d" }
ports    = { query = { offset = 1 } }
schedule = [{ cron = "0 18 29 2 *", for = "1h", warm_min = 1, zone = "Europe/Paris", region = "elsewhere" }]

[login.title-%[1]d]
issuer = "https://id.example.com/%[1]d"
secret = "%032[1]d"

[mode.solo-%[1]d]
fleets    = ["title-%[1]d"]
team_size = 1

[mode.squads-%[1]d]
fleets    = ["title-%[1]d"]
team_size = 4
rating    = "elo"

[mode.custom-%[1]d]
fleets    = ["title-%[1]d"]
team_size = 8
entry     = ["private"]

[mode.ranked-%[1]d]
fleets = ["title-%[1]d"]`, i, buildName) + matchRules
}

// withMode is the scene's game file with a small change.
func (s *scene) withMode(teamSize int) *lobbyv1.ApplyGameRequest {
	return &lobbyv1.ApplyGameRequest{File: fmt.Sprint(s.game, "[mode.new]\nfleets = ['stand-in']\nteam_size = ", teamSize)}
}
