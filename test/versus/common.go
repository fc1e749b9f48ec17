package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// common is what the comparison and the measures of growth share.
type common struct {
	lobbynode, dir, out             string
	duration, warmUp, settle, limit time.Duration
	machine, profiles               string
	// doing names the work in progress, for its profiles.
	doing string
}

func (c *common) flags(name, out string) *flag.FlagSet {
	flags := flag.NewFlagSet(name, flag.ExitOnError)
	flags.DurationVar(&c.duration, "duration", 3*time.Second, "how long each load is measured")
	flags.DurationVar(&c.warmUp, "warm-up", time.Second, "how long it runs before that")
	flags.DurationVar(&c.settle, "settle", 5*time.Second, "the rest before memory is read")
	flags.DurationVar(&c.limit, "limit", 30*time.Minute, "when to give up, and report what is done")
	flags.StringVar(&c.lobbynode, "lobbynode", "bin/lobbynode", "the lobbynode `program`")
	flags.StringVar(&c.dir, "dir", "bin", "a `directory` for the servers' data, on the disk to measure")
	flags.StringVar(&c.out, "out", out, "the `file` to update")
	flags.StringVar(&c.profiles, "profile", "", "a `directory` for CPU profiles of the nodes under each load")
	return flags
}

func (c *common) parse(flags *flag.FlagSet, args []string) (err error) {
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	if c.duration <= 0 {
		return errors.New("-duration must be above zero")
	}
	if c.profiles != "" {
		if err := os.MkdirAll(c.profiles, 0o755); err != nil {
			return err
		}
	}
	c.machine, err = describeMachine()
	return err
}

func parseFlags(flags *flag.FlagSet, args []string) error {
	if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
		return err
	}
	return fmt.Errorf("%q is not a flag; -h lists them", flags.Arg(0))
}

// choose parses a list of names.
func choose(chosen *[]string, all []string) func(string) error {
	return func(list string) error {
		*chosen = nil
		for item := range strings.SplitSeq(list, ",") {
			name := strings.TrimSpace(item)
			if !slices.Contains(all, name) {
				return fmt.Errorf("%q is not one of %s", name, strings.Join(all, ", "))
			}
			*chosen = append(*chosen, name)
		}
		return nil
	}
}

// numbers parses a list of numbers, and sorts it.
func numbers(chosen *[]int, least, most int) func(string) error {
	return func(list string) error {
		*chosen = nil
		for item := range strings.SplitSeq(list, ",") {
			n, err := strconv.Atoi(strings.TrimSpace(item))
			if err != nil || n < least || n > most {
				return fmt.Errorf("%q is not a number from %d to %d", item, least, most)
			}
			*chosen = append(*chosen, n)
		}
		slices.Sort(*chosen)
		return nil
	}
}

func describeMachine() (string, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	cores, errCores := proc.CPUInfo()
	memory, errMemory := proc.Meminfo()
	if err := errors.Join(errCores, errMemory); err != nil {
		return "", err
	}
	return fmt.Sprintf("%d cores (%s) with %.0f GB", len(cores), cores[0].ModelName, float64(*memory.MemTotalBytes)/1e9), nil
}

// begin returns a context that ends at a signal, or at the limit.
func (c *common) begin() (context.Context, func()) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithTimeoutCause(ctx, c.limit, errors.New("-limit has passed"))
	return ctx, func() {
		cancel()
		stop()
	}
}

// inDir lends a new directory, which is kept only after a failure.
func (c *common) inDir(ctx context.Context, work func(dir string) error) error {
	dir, err := os.MkdirTemp(c.dir, "versus-")
	if err != nil {
		return err
	}
	if err = work(dir); err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w; the logs are in %s", err, dir)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

var errElection = errors.New("a leader changed under the load")

// steadily fails if a leader changes during some work.
func steadily(ctx context.Context, sys servers, work func() error) error {
	before, err := sys.terms(ctx)
	if err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	after, err := sys.terms(ctx)
	if err == nil && after != before {
		return errElection
	}
	return err
}

// readJSON takes a missing file for an empty one.
func readJSON(file string, into any) error {
	text, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s does not hold results; mend or remove it: %w", file, err)
	}
	return nil
}

func writeJSON(file string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(file, append(text, '\n'), 0o644)
}
