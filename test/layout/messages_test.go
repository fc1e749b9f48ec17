package layout_test

import (
	"go/ast"
	"go/types"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/lobbynode/lobbynode/test/manual/generated"
)

// A route is who sends a message, and which rules handle it.
type route struct{ senders, handlers []string }

type routes map[string]*route

// of returns the route of a type, which has no handlers unless it is a message's.
func (all routes) of(t types.Type) *route {
	name := types.TypeString(t, (*types.Package).Name)
	if all[name] == nil {
		all[name] = &route{}
	}
	return all[name]
}

// addRules finds each fsm.On, and each call that sends a message.
func (all routes) addRules(p *typed) {
	for _, file := range p.files {
		for node := range ast.Preorder(file) {
			call, ok := node.(*ast.CallExpr)
			if !ok || len(call.Args) < 2 {
				continue
			}
			switch name := types.ExprString(call.Fun); name[strings.LastIndex(name, ".")+1:] {
			case "On", "OnLocked", "OnMany", "on":
				if rule, ok := p.TypeOf(call.Args[1]).(*types.Signature); ok {
					message := rule.Params().At(rule.Params().Len() - 1).Type()
					if many, ok := message.(*types.Slice); ok {
						message = many.Elem()
					}
					r := all.of(message)
					r.handlers = append(r.handlers, path.Base(p.path)+ruleName(call.Args[1]))
				}
			case "Send", "SendUnhurried", "SendAside", "SendAtLeisure", "Pass", "NewEnvelope", "Tell":
				for _, arg := range call.Args[1:] {
					r := all.of(p.TypeOf(arg))
					r.senders = append(r.senders, path.Base(p.path))
				}
			}
		}
	}
}

func ruleName(rule ast.Expr) string {
	switch rule := rule.(type) {
	case *ast.CallExpr: // such as memberVerb(touch)
		return ruleName(rule.Args[0])
	case *ast.SelectorExpr:
		return "." + rule.Sel.Name
	case *ast.Ident:
		return "." + rule.Name
	}
	return ""
}

// addCallers finds the messages that a package outside the rules makes.
func (all routes) addCallers(sender string, files []*ast.File) {
	for _, file := range files {
		for node := range ast.Preorder(file) {
			if literal, ok := node.(*ast.CompositeLit); ok && literal.Type != nil {
				if r := all["*"+types.ExprString(literal.Type)]; r != nil {
					r.senders = append(r.senders, "*"+sender+"*")
				}
			}
		}
	}
}

func TestManualListsWhoSendsAndHandlesEachMessage(t *testing.T) {
	c, all := newTypeChecker(t), routes{}
	for _, p := range c.stateMachine() {
		if p.path != "fsm" && p.path != "fsm/parties" { // They send for others.
			all.addRules(p)
		}
	}
	for _, p := range packages(t) {
		if parts := strings.Split(p.path(), "/"); parts[0] == "cluster" {
			all.addCallers(parts[0], c.filesOf(p))
		} else if parts[0] == "internal" && slices.Contains(p.Imports, module+"fsm") {
			all.addCallers(parts[1], c.filesOf(p))
		}
	}
	list := func(names []string) string {
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", ")
	}
	var rows [][]string
	requests := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		r := all[name]
		switch message, stored := strings.CutPrefix(name, "*pb."); {
		case len(r.handlers) == 0:
		case stored && len(r.senders) == 0:
			t.Errorf("nothing is seen to send %s", message)
		case stored:
			rows = append(rows, []string{"`" + message + "`", list(r.senders), "`" + strings.ReplaceAll(list(r.handlers), ", ", "`, `") + "`"})
		case strings.HasSuffix(name, "Request"):
			entity, _, _ := strings.Cut(r.handlers[0], ".")
			requests[entity] = append(requests[entity], "`"+strings.TrimSuffix(path.Ext(name)[1:], "Request")+"`")
		}
	}
	for _, entity := range slices.Sorted(maps.Keys(requests)) {
		rows = append(rows, []string{"The requests of " + list(requests[entity]), "*gateway*", "`" + entity + "`"})
	}
	generated.Check(t, "docs/architecture.md", "messages", generated.Table([]string{"Message", "Sent by", "Handled by"}, rows))
}
