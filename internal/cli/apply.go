package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/config"
	"github.com/lobbynode/lobbynode/internal/gamefile"
)

func (p Process) apply() *cobra.Command {
	var path string
	var request lobbyv1.ApplyGameRequest
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Apply a game file to a running cluster",
		Long:  "Apply a game file to a running cluster, and return once every shard has it.\n\nThe file replaces all settings: what it leaves out returns to its default, or is removed.",
		Args:  noArgs,
	}
	cmd.Flags().StringVarP(&path, "file", "f", "", "the game `file`, or - for standard input")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "check the file and show the changes, but apply nothing")
	return p.calling(cmd, func(ctx context.Context, r *remote, _ []string) (err error) {
		if path == "" {
			return errors.New("name the game file, as in: lobbynode apply -f game.toml")
		}
		if request.File, _, err = p.readGame(path); err != nil {
			return err
		}
		applied, err := r.Cluster().ApplyGame(ctx, &request)
		if err != nil {
			return err
		}
		return r.show(applied, func() {
			r.text(strings.Join(applied.Changes, "\n"))
			switch {
			case len(applied.Changes) == 0:
				r.line("No changes.")
			case request.DryRun:
				r.line("Dry run: nothing was applied.")
			default:
				r.line("Applied.")
			}
		})
	})
}

// readGame checks a game file here, where its name is known, so that a fault
// reads FILE:LINE.
func (p Process) readGame(path string) (string, *pb.Settings, error) {
	read := config.ReadFile
	if path == "-" {
		path, read = "stdin", func(name string) ([]byte, error) { return config.Read(name, p.In) }
	}
	text, err := read(path)
	if err != nil {
		return "", nil, err
	}
	if strings.TrimSpace(string(text)) == "" { // as a failed pipe or redirection leaves it
		return "", nil, config.InFile(path, errors.New("the file is empty; to remove every fleet and mode, apply one that holds only [lobby]"))
	}
	settings, err := gamefile.Parse(text)
	if err != nil {
		return "", nil, config.InFile(path, err)
	}
	return string(text), settings, nil
}
