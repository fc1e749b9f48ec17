package layout_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// layers has each top-level folder of Go code, and the others that it may import.
var layers = map[string][]string{
	"cmd":        {"internal"},
	"internal":   {"cluster", "shard", "transport", "fsm", "api", "client", "gameserver", "examples"},
	"examples":   {"api", "client", "gameserver"},
	"cluster":    {"shard", "transport", "fsm", "api"},
	"shard":      {"fsm", "api"},
	"fsm":        {"api"},
	"client":     {"api"},
	"gameserver": {"api"},
	"api":        {},
	"transport":  {},
	"tools":      {},
}

// A graph is the module's packages, by their paths within it.
type graph struct {
	imports map[string][]string
	// entities are the packages under fsm/ that call fsm.Register.
	entities []string
}

// violations returns a sentence for each rule that a package or an import breaks.
func (g graph) violations() (found []string) {
	for _, from := range slices.Sorted(maps.Keys(g.imports)) {
		if _, known := layers[top(from)]; !known {
			found = append(found, fmt.Sprintf("%s is in a folder that has no place among the layers", from))
			continue
		}
		for _, to := range g.imports[from] {
			if why := g.forbids(from, to); why != "" {
				found = append(found, fmt.Sprintf("%s imports %s: %s", from, to, why))
			}
		}
	}
	return found
}

// forbids says why one package may not import another, or returns "".
func (g graph) forbids(from, to string) string {
	importer, imported := g.entityOf(from), g.entityOf(to)
	switch {
	case top(from) == "client" && to == "internal/cork": // Both ends of the socket use it.
		return ""
	case top(from) == "shard" && to == "transport/cadence": // Timers only. A replica is still given its network.
		return ""
	case top(to) != top(from) && !slices.Contains(layers[top(from)], top(to)):
		return "imports point down"
	case from == "fsm" && to != "fsm/pb":
		return "the engine knows no game rule"
	case importer != "" && imported != "" && importer != imported:
		return "entities only send each other messages"
	case importer == "" && imported != "" && g.usedByAnEntity(from):
		return "what entities share knows none of them"
	case within(from, to) && !buildsOnParent(from, to):
		return "a package wires those beneath it, which do not know it"
	case within(from, "internal/agent") && g.reaches(to, func(p string) bool { return within(p, "fsm") }):
		return "the agent depends on nothing under fsm/"
	}
	return ""
}

// buildsOnParent picks out the parents that are foundations and wire nothing: the engine,
// messages with their generated services, and a package with its helpers for tests.
func buildsOnParent(child, parent string) bool {
	suffix, named := strings.CutPrefix(path.Base(child), path.Base(parent))
	return parent == "fsm" || named && (suffix == "connect" || suffix == "test")
}

// entityOf returns the entity package that p is or lies beneath, or "".
func (g graph) entityOf(p string) string {
	if i := slices.IndexFunc(g.entities, func(entity string) bool { return within(p, entity) }); i >= 0 {
		return g.entities[i]
	}
	return ""
}

func (g graph) usedByAnEntity(shared string) bool {
	return slices.ContainsFunc(g.entities, func(entity string) bool {
		return g.reaches(entity, func(p string) bool { return p == shared })
	})
}

// reaches reports whether a package, or any that it depends on, is a wanted one.
func (g graph) reaches(from string, wanted func(string) bool) bool {
	seen := []string{from}
	for i := 0; i < len(seen); i++ {
		for _, next := range g.imports[seen[i]] {
			if !slices.Contains(seen, next) {
				seen = append(seen, next)
			}
		}
	}
	return slices.ContainsFunc(seen, wanted)
}

func within(p, dir string) bool { return p == dir || strings.HasPrefix(p, dir+"/") }

func graphOf(t *testing.T, all []pkg) graph {
	g := graph{imports: map[string][]string{}}
	for _, p := range all {
		var ours []string
		for _, imported := range p.Imports {
			if to, ok := strings.CutPrefix(imported, module); ok {
				ours = append(ours, to)
			}
		}
		g.imports[p.path()] = ours
		if within(p.path(), "fsm") && slices.ContainsFunc(p.GoFiles, func(name string) bool { return registers(t, filepath.Join(p.Dir, name)) }) {
			g.entities = append(g.entities, p.path())
		}
	}
	return g
}

// registers reports whether a file uses fsm.Register, under whatever name it imports fsm.
func registers(t *testing.T, filename string) bool {
	file, err := parser.ParseFile(token.NewFileSet(), filename, nil, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	engine := "fsm"
	for _, spec := range file.Imports {
		if spec.Path.Value == strconv.Quote(module+"fsm") && spec.Name != nil {
			engine = spec.Name.Name
		}
	}
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok && selector.Sel.Name == "Register" {
			if x, _ := selector.X.(*ast.Ident); x.String() == engine {
				return true
			}
		}
	}
	return false
}

func TestImportsPointDown(t *testing.T) {
	g := graphOf(t, packages(t))
	if !slices.Contains(g.entities, "fsm/room") || len(g.imports["internal/agent"]) == 0 {
		t.Fatalf("the rules have lost their subjects: the entities are %v, and the agent imports %v", g.entities, g.imports["internal/agent"])
	}
	for _, violation := range g.violations() {
		t.Error(violation)
	}
}

func TestEachImportRuleCanFail(t *testing.T) {
	// A case is chains of imports, with commas between them, and the one violation that they make.
	for chains, want := range map[string]string{
		"cmd/x > internal/x > cluster > shard > fsm > fsm/pb > api/x": "",
		"fsm/rules > fsm/a > fsm/shared > fsm, fsm/rules > fsm/b":     "",
		"fsm/a > fsm/a/seats > fsm/shared":                            "",
		"api/x/xconnect > api/x, api/x/xtest > api/x":                 "",
		"client > internal/cork":                                      "",
		"internal/agents > fsm, internal/agent > api/x":               "",

		"plugins/x":                                "plugins/x is in a folder that has no place",
		"shard/x > cluster":                        "shard/x imports cluster: imports point down",
		"examples/x > internal/config":             "examples/x imports internal/config: imports point down",
		"internal/x > test/rig":                    "internal/x imports test/rig: imports point down",
		"fsm > fsm/shared":                         "fsm imports fsm/shared: the engine",
		"fsm/a > fsm/b":                            "fsm/a imports fsm/b: entities only",
		"fsm/a/seats > fsm/b/teams":                "fsm/a/seats imports fsm/b/teams: entities only",
		"fsm/a > fsm/shared > fsm/deeper > fsm/b":  "fsm/deeper imports fsm/b: what entities share",
		"shard/storage > shard":                    "shard/storage imports shard: a package wires",
		"internal/x/handlers/rooms > internal/x":   "internal/x/handlers/rooms imports internal/x: a package wires",
		"internal/agent > fsm/pb":                  "internal/agent imports fsm/pb: the agent",
		"internal/agent/x > internal/y > fsm/text": "internal/agent/x imports internal/y: the agent",
	} {
		g := graph{imports: map[string][]string{}, entities: []string{"fsm/a", "fsm/b"}}
		for chain := range strings.SplitSeq(chains, ", ") {
			links := strings.Split(chain, " > ")
			g.imports[links[0]] = append(g.imports[links[0]], links[1:min(2, len(links))]...)
			for i := 2; i < len(links); i++ {
				g.imports[links[i-1]] = append(g.imports[links[i-1]], links[i])
			}
		}
		if got := g.violations(); len(got) > 1 || (want == "") != (got == nil) || !strings.HasPrefix(strings.Join(got, ""), want) {
			t.Errorf("%s: got %q, want %q", chains, got, want)
		}
	}
}

func TestAnEntityIsKnownByItsCallToRegister(t *testing.T) {
	var all []pkg
	for name, source := range map[string]string{
		"fsm/plain":   `import "` + module + `fsm"; var _ = fsm.Register(nil, kind)`,
		"fsm/renamed": `import engine "` + module + `fsm"; var _ = engine.Register[T](nil, kind)`,
		"fsm/rules":   `import "` + module + `fsm/plain"; var _ = plain.Register(nil) // not fsm.Register(`,
		"shard/tally": `import "` + module + `fsm"; var _ = fsm.Register(nil, kind)`,
	} {
		p := pkg{ImportPath: module + name, Dir: t.TempDir(), GoFiles: []string{"x.go"}}
		if err := os.WriteFile(filepath.Join(p.Dir, "x.go"), []byte("package x; "+source), 0o600); err != nil {
			t.Fatal(err)
		}
		all = append(all, p)
	}
	if got := slices.Sorted(slices.Values(graphOf(t, all).entities)); !slices.Equal(got, []string{"fsm/plain", "fsm/renamed"}) {
		t.Errorf("the entities are %v", got)
	}
}
