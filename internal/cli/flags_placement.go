package cli

import (
	"github.com/spf13/pflag"

	"github.com/lobbynode/lobbynode/cluster"
)

func addPlacementFlags(flags *pflag.FlagSet, c *cluster.Config) {
	numberVar(flags, &c.Voters, "voters", 0, 0, 5, "voters for each shard of a new cluster: 1, 3 or 5 (default 3)")
	flags.BoolVar(&c.AutoSplit, "auto-split", false, "double the data shards when nodes have been added that have none to lead")
	flags.DurationVar(&c.HealAfter, "heal-after", cluster.DefaultHealAfter, "how long a node may be down before its replicas are rebuilt elsewhere")
}
