package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// layer returns the settings that result, or the error.
func layer(t *testing.T, env map[string]string, args ...string) string {
	t.Helper()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.String("config", "", "")
	zone, port := flags.String("zone", "default", ""), flags.Int("api-port", 1, "")
	join, demo := flags.StringSlice("join", []string{"default"}, ""), flags.Bool("demo", false, "")
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	if err := Layer(flags, func(name string) string { return env[name] }); err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s %d %v %t", *zone, *port, *join, *demo)
}

func TestEachLayerOverridesTheOneBelow(t *testing.T) {
	file := write(t, "\ufeffZone = ' file '\r\napi_port = 2\r\njoin = ['file1', ' file2']\r\ndemo = true\r\n")
	env := map[string]string{"LOBBYNODE_CONFIG": file, "LOBBYNODE_ZONE": "env", "LOBBYNODE_JOIN": "env1, env2,", "LOBBYNODE_API_PORT": ""}
	for want, got := range map[string]string{
		"default 1 [default] false": layer(t, nil),
		"file 2 [file1 file2] true": layer(t, nil, "--config", file),
		"env 2 [env1 env2] true":    layer(t, env),
		"default 1 [flag] false":    layer(t, env, "--zone=default", "--api-port=1", "--join=flag", "--demo=false"),
		"env 3 [env1 env2] false":   layer(t, env, "--config", write(t, "api-port = '3'")),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestABadSettingNamesItsSource(t *testing.T) {
	for text, want := range map[string]string{
		"\napi_prot = 1":             `file:2: api_prot is an unknown key; did you mean "api-port"?`,
		"api-port = 1\napi_port = 2": "file:2: api_port is already set on line 1",
		"\n\napi-port = 'x'":         `file:3: api-port cannot be "x"`,
		"zone = ['a']":               "file:1: zone must be text",
		"join = [[]]":                "file:1: join[0] must be text",
		"config = 'other'":           "file:1: config is an unknown key",
		"\nzone = a":                 "file:2: not valid TOML",
	} {
		if got := layer(t, nil, "--config", write(t, text)); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	if got := layer(t, map[string]string{"LOBBYNODE_DEMO": "maybe"}); got != `LOBBYNODE_DEMO cannot be "maybe": use true or false` {
		t.Error(got)
	}
}

func TestReadKey(t *testing.T) {
	for _, text := range []string{"lnk_abc", "\ufeff lnk_abc\r\n\r\n", "\tlnk_abc\u00a0\n"} {
		if key, err := ReadKey(write(t, text)); key != "lnk_abc" || err != nil {
			t.Errorf("%q: got %q, %v", text, key, err)
		}
	}
	for text, want := range map[string]string{
		"\r\n": "is empty", "lnk_abc\nlnk_def": "one key", `"lnk_abc"`: "no quotes", "\xff\xfel\x00": "UTF-16",
	} {
		if _, err := ReadKey(write(t, text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "lnk_") {
			t.Errorf("%q: got %v, want %q and no key", text, err, want)
		}
	}
}
