package cli

import (
	"github.com/spf13/pflag"

	"github.com/lobbynode/lobbynode/internal/store"
)

func addStoreFlags(flags *pflag.FlagSet, o *store.Options) {
	// It is read later, as pflag would quote a bad value, with any secret in it.
	flags.StringVar(&o.URL, "store-url", "", "bucket for builds and matches' files, as `s3://BUCKET/PREFIX`, in place of the nodes' disks")
	numberVar(flags, &o.RateMiB, "store-rate", store.DefaultRateMiB, 0, 100_000, "`MiB` a second of chunks that the node reads and writes on its disk, where a read from memory counts a quarter; 0 is no limit")
	numberVar(flags, &o.KeepFreeMiB, "store-keep-free", 0, 0, 100_000_000, "`MiB` of the disk that chunks leave for the logs (default a fifth of it, up to 5120)")
}
