// Package cli holds lobbynode's commands: their flags, wiring and output. It is
// part of lobbynode's implementation, not its public API.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/lobbynode/lobbynode/internal/config"
)

// A Process is what a command has around it.
type Process struct {
	In       io.Reader
	Out, Err io.Writer
	Env      map[string]string
}

// ThisProcess returns the running program's streams and environment.
func ThisProcess() Process {
	p := Process{In: os.Stdin, Out: os.Stdout, Err: os.Stderr, Env: map[string]string{}}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		p.Env[name] = value
	}
	return p
}

func (p Process) getenv(name string) string { return p.Env[name] }

// Run runs a command line, without the program's name, and returns its exit status.
func Run(ctx context.Context, args []string, p Process) int {
	root := p.Root()
	root.SetArgs(append([]string{}, args...)) // cobra reads os.Args when given nil
	err := refuseRepeats(root, args)
	if err == nil {
		err = root.ExecuteContext(ctx)
	}
	if err != nil {
		fmt.Fprintln(p.Err, "lobbynode:", config.Printable(strings.ReplaceAll(hideSecrets(explain(err)), "\n", "; ")))
		return 1
	}
	return 0
}

// Root returns the tree of commands.
func (p Process) Root() *cobra.Command {
	root := &cobra.Command{
		Use:           "lobbynode",
		Short:         "Takes players from login to a dedicated game server and back",
		Long:          "lobbynode takes players from login to a dedicated game server and back.\n\nTo see it work, run: lobbynode dev --demo",
		Version:       version(),
		Args:          noArgs,
		RunE:          func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(p.In)
	root.SetOut(p.Out)
	root.SetErr(p.Err)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Run", p.dev(), p.server(), p.agent())
	group("Set up", p.keygen(), p.keys(), p.builds(), p.apply(), p.game())
	group("Look and operate", p.status(), p.nodes(), p.shards(), p.rooms(), p.players(), p.ban(), p.pardon(), p.queues(), p.instances(), p.hosts(), p.regions(), p.fleets(), p.matches(), p.events(), p.backup(), p.call(), p.bench())
	group("Try a game", p.demo(), p.exampleServer(), p.bumpersServer(), p.checkServer(), p.simulate())
	addCompletion(root)
	return root
}

// noArgs takes a stray word for a misspelt subcommand, if there are any.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || !cmd.HasSubCommands() {
		return takes(0, 0)(cmd, args)
	}
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	return fmt.Errorf("`%s` has no command %.64q; %s", cmd.CommandPath(), args[0], config.Suggest(args[0], names))
}

// takes checks the number of arguments.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return errors.New("an argument is missing; usage: " + cmd.UseLine())
		case len(args) > most:
			return errors.New("too many arguments; usage: " + cmd.UseLine())
		}
		return nil
	}
}

// untilSignal ends a context on SIGINT, SIGTERM or one of the others. Further
// signals are swallowed until stop is called, so that they cannot cut clean-up short.
func untilSignal(ctx context.Context, others ...os.Signal) (_ context.Context, stop func()) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	for _, other := range others {
		if !signal.Ignored(other) { // as nohup arranges
			signals = append(signals, other)
		}
	}
	return signal.NotifyContext(ctx, signals...)
}
