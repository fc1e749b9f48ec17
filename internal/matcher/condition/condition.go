// Package condition compiles and evaluates the CEL of a mode's rules. It is part of
// lobbynode's implementation, not its public API.
//
// Only the matcher and the game file's parser use it. No replica does, so an upgrade of the
// library cannot make two of them disagree.
package condition

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
)

// A Scope is what a condition is about.
type Scope int

// The scopes.
const (
	Pair  Scope = iota + 1 // a and b
	Team                   // team
	Match                  // match.players and match.teams
)

// The variables.
const (
	varA       = "a"
	varB       = "b"
	varTeam    = "team"
	varPlayers = "match.players"
	varTeams   = "match.teams"
)

// A Condition is a compiled rule.
type Condition struct {
	Scope Scope
	// Reads has the name of each field that it selects, sorted.
	Reads []string
	// SeesSides is set if it can tell which of a match's players are in one team.
	SeesSides bool
	program   cel.Program
}

// An Error is a fault in a condition, on a line that counts from 1.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Compile checks a condition for a mode with teams of this number and size. A fault in it is an [*Error].
func Compile(source string, teams, teamSize int) (*Condition, error) {
	env, err := sharedEnv()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		message := strings.TrimSuffix(first.Message, " (in container '')")
		if strings.HasPrefix(message, "undeclared reference") {
			message += "; a rule has a and b, team, or match.players and match.teams"
		}
		return nil, &Error{max(1, first.Location.Line()), fmt.Sprintf("has an error at column %d: %.300s", max(0, first.Location.Column())+1, message)}
	}
	if kind := checked.OutputType().Kind(); kind != types.BoolKind && kind != types.DynKind {
		return nil, &Error{1, fmt.Sprintf("must be true or false, and is of the type %s", checked.OutputType())}
	}
	c := &Condition{}
	if err := c.inspect(checked.NativeRep()); err != nil {
		return nil, err
	}
	estimate, err := env.EstimateCost(checked, sizes{teams, teamSize})
	if err != nil {
		return nil, err
	}
	if estimate.Max > c.Scope.maxCost() {
		return nil, &Error{1, fmt.Sprintf("could cost %d steps, and the most is %d; nest fewer loops", estimate.Max, c.Scope.maxCost())}
	}
	c.program, err = env.Program(checked, cel.CostLimit(c.Scope.maxCost()), cel.CostTracking(callCosts{}))
	return c, err
}

// sharedEnv never changes once it is made, and making it costs more than compiling a rule.
var sharedEnv = sync.OnceValues(newEnv)

func newEnv() (*cel.Env, error) {
	registry, err := types.NewRegistry()
	if err != nil {
		return nil, err
	}
	players, numbers := cel.ListType(playerType), []*cel.Type{cel.ListType(cel.DynType)}
	return cel.NewEnv(
		cel.CustomTypeAdapter(registry), cel.CustomTypeProvider(provider{registry}),
		cel.Variable(varA, playerType), cel.Variable(varB, playerType),
		cel.Variable(varTeam, players), cel.Variable(varPlayers, players), cel.Variable(varTeams, cel.ListType(players)),
		// Like an attribute, their results are dynamic, so that they can equal a whole number.
		cel.Function("sum", cel.Overload("sum", numbers, cel.DynType, cel.UnaryBinding(sum))),
		cel.Function("mean", cel.Overload("mean", numbers, cel.DynType, cel.UnaryBinding(mean))),
		cel.CrossTypeNumericComparisons(true), cel.ASTValidators(cel.ValidateRegexLiterals()), ext.Math(), ext.Sets(),
	)
}

// inspect finds the condition's scope and what it reads.
func (c *Condition) inspect(tree *ast.AST) error {
	scopes := map[string]Scope{varA: Pair, varB: Pair, varTeam: Team, varPlayers: Match, varTeams: Match}
	fault := func(e ast.Expr, message string) error {
		return &Error{max(1, tree.SourceInfo().GetStartLocation(e.ID()).Line()), message}
	}
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree), ast.AllMatcher()) {
		switch e.Kind() {
		case ast.SelectKind:
			c.Reads = append(c.Reads, e.AsSelect().FieldName())
		case ast.IdentKind:
			if scope := scopes[e.AsIdent()]; scope != 0 && !isLoopVariable(e) {
				c.SeesSides = c.SeesSides || e.AsIdent() == varTeams
				if c.Scope = cmp.Or(c.Scope, scope); c.Scope != scope {
					return fault(e, "must be about just one of a and b, team, and match; write a rule for each")
				}
			}
		case ast.CallKind:
			name, known := indexedField(e)
			if !known {
				return fault(e, "has an index that could name any field of a player; write the field's name, or for a list use int()")
			}
			if name != "" {
				c.Reads = append(c.Reads, name)
			}
			if mixesNumbers(e) {
				return fault(e, "mixes an attribute, whose numbers are decimals, with a whole number; write 5 as 5.0, or use double() or int()")
			}
		default:
		}
	}
	slices.Sort(c.Reads)
	switch c.Reads = slices.Compact(c.Reads); {
	case c.Scope == 0:
		return &Error{1, "is about no player; use a and b, team, or match.players and match.teams"}
	case c.Scope == Pair && slices.Contains(c.Reads, fieldGameRole):
		return &Error{1, "reads gameRole, which a and b do not have yet; use team or match.players"}
	}
	return nil
}

func isLoopVariable(ident ast.NavigableExpr) bool {
	for inner := ident; ; {
		outer, ok := inner.Parent()
		if !ok {
			return false
		}
		if outer.Kind() == ast.ComprehensionKind {
			if loop := outer.AsComprehension(); loop.IterVar() == ident.AsIdent() && loop.IterRange().ID() != inner.ID() {
				return true
			}
		}
		inner = outer
	}
}

// indexedField returns the field that a call such as dyn(a)['clan'] may read. Verdicts are
// remembered by what a condition reads, so it reports false if that cannot be known.
func indexedField(call ast.NavigableExpr) (name string, known bool) {
	if call.AsCall().FunctionName() != operators.Index || call.Children()[0].Type().Kind() != types.DynKind {
		return "", true
	}
	index := call.Children()[1]
	if text, ok := index.AsLiteral().(types.String); ok {
		return string(text), true
	}
	return "", index.Type().Kind() == types.IntKind
}

// mixesNumbers reports arithmetic such as a.level + 5, which CEL accepts and then cannot evaluate.
func mixesNumbers(call ast.NavigableExpr) bool {
	switch call.AsCall().FunctionName() {
	case operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo:
		left, right := call.Children()[0].Type().Kind(), call.Children()[1].Type().Kind()
		return left == types.DynKind && right == types.IntKind || left == types.IntKind && right == types.DynKind
	}
	return false
}

func sum(list ref.Val) ref.Val {
	var total types.Double
	for items := list.(traits.Lister).Iterator(); items.HasNext() == types.True; {
		switch n := items.Next().(type) {
		case types.Double:
			total += n
		case types.Int:
			total += types.Double(n)
		default:
			return types.MaybeNoSuchOverloadErr(n)
		}
	}
	return total
}

func mean(list ref.Val) ref.Val {
	total := sum(list)
	if n, ok := total.(types.Double); ok {
		return n / types.Double(max(1, list.(traits.Lister).Size().(types.Int)))
	}
	return total
}

// A Verdict is how an evaluation went. A condition that fails to evaluate does not hold.
type Verdict struct {
	Holds bool
	// Err says why it could not be evaluated.
	Err error
	// Cost is in CEL's steps.
	Cost int
}

// OfPair evaluates a condition about two players.
func (c *Condition) OfPair(a, b *Player) Verdict { return c.eval(map[string]any{varA: a, varB: b}) }

// OfTeams evaluates a condition about a match, or about a team, which is then the only one.
func (c *Condition) OfTeams(teams [][]*Player) Verdict {
	var all, lists []ref.Val
	for _, team := range teams {
		first := len(all)
		for _, p := range team {
			all = append(all, p)
		}
		lists = append(lists, listOf(all[first:]))
	}
	return c.eval(map[string]any{varTeam: listOf(all), varPlayers: listOf(all), varTeams: listOf(lists)})
}

func (c *Condition) eval(variables map[string]any) Verdict {
	result, details, err := c.program.Eval(variables)
	v := Verdict{Holds: result == types.True, Err: err, Cost: int(c.Scope.maxCost())}
	if cost := details.ActualCost(); cost != nil {
		v.Cost = int(min(*cost, c.Scope.maxCost()))
	}
	return v
}
