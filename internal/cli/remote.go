package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/config"
)

const (
	defaultServer = "http://127.0.0.1:7300"
	// patience covers an election or a frozen node, and is short enough to sit through.
	patience = 5 * time.Second
	pageSize = 1000
)

// A remote is a command's link to the cluster, and its way of showing answers.
type remote struct {
	*client.Client
	printer
	servers []string
}

// calling completes a command that talks to a cluster.
func (p Process) calling(cmd *cobra.Command, run func(ctx context.Context, r *remote, args []string) error) *cobra.Command {
	r := &remote{printer: printer{out: p.Out}}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&r.servers, "servers", []string{defaultServer}, "nodes of the cluster, as `URL,...` (or LOBBYNODE_SERVERS)")
	flags.String("key-file", "", "`file` with an API key (or LOBBYNODE_KEY); dev needs none")
	flags.BoolVar(&r.json, "json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := config.FromEnv(flags, p.Getenv, "servers", "key-file"); err != nil {
			return err
		}
		key, err := p.key(flags)
		if err != nil {
			return err
		}
		r.servers = config.Items(r.servers)
		if r.Client, err = client.New(r.servers, client.Options{Key: key, RetryFor: patience}); err != nil {
			return fmt.Errorf("--servers: %w", err)
		}
		defer r.Close()
		return r.advise(run(cmd.Context(), r, args))
	}
	return cmd
}

// key returns the API key, or "" if none is given. --key-file on the command
// line wins; then LOBBYNODE_KEY; then a key file that is named some other way.
func (p Process) key(flags *pflag.FlagSet) (string, error) {
	file := flags.Lookup("key-file")
	if text := p.Getenv("LOBBYNODE_KEY"); text != "" && !file.Changed {
		key, err := config.ParseKey(text)
		if err != nil {
			return "", fmt.Errorf("LOBBYNODE_KEY %w", err)
		}
		return key, nil
	}
	if file.Value.String() == "" {
		return "", nil
	}
	return config.ReadKey(file.Value.String())
}

// advise adds what to do to the errors whose cure is a flag.
func (r *remote) advise(err error) error {
	failure, ok := errors.AsType[*connect.Error](err)
	servers := strings.Join(r.servers, ", ")
	switch {
	case ok && failure.Code() == connect.CodeUnavailable && connect.IsWireError(failure.Unwrap()):
		return fmt.Errorf("%s; `lobbynode status`, with the root key, shows which nodes are down", explain(err))
	case ok && failure.Code() == connect.CodeUnavailable:
		return fmt.Errorf("%s; check that lobbynode is running at %s, or pass --servers", explain(err), servers)
	case ok && failure.Code() == connect.CodeUnimplemented && client.Reason(err) == "":
		return fmt.Errorf("%s does not serve lobbynode's API (%s); --servers takes a node's --api-port, which is 7300 by default", servers, explain(err))
	case client.Reason(err) == "bad_credentials" && r.Key() == "":
		return errors.New("this cluster needs a key: pass --key-file or set LOBBYNODE_KEY; `lobbynode keys root --secret-file FILE` prints the admin key (bad_credentials)")
	case client.Reason(err) == "bad_credentials" && !auth.IsCredential(r.Key()):
		return fmt.Errorf("%s; if that is the cluster secret, `lobbynode keys root --secret-file FILE` prints its key", explain(err))
	}
	return err
}

// explain returns err's text with a refusal's reason in place of its Connect code.
func explain(err error) string {
	text := err.Error()
	if failure, ok := errors.AsType[*connect.Error](err); ok && failure.Message() != "" {
		text = strings.ReplaceAll(text, failure.Code().String()+": ", "")
	}
	if reason := client.Reason(err); reason != "" {
		text += " (" + reason + ")"
	}
	return text
}

// askAll follows a listing to its last page. token is the request's page token.
func askAll[Req, Res any, Page interface {
	*Res
	proto.Message
	GetNextPageToken() string
}](ctx context.Context, method func(context.Context, *Req) (*Res, error), request *Req, token *string) (*Res, error) {
	all := Page(new(Res))
	for {
		page, err := method(ctx, request)
		if err != nil {
			return nil, err
		}
		proto.Merge(all, Page(page))
		if *token = Page(page).GetNextPageToken(); *token == "" {
			merged := all.ProtoReflect()
			merged.Clear(merged.Descriptor().Fields().ByName("next_page_token"))
			return all, nil
		}
	}
}
