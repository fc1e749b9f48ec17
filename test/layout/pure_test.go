package layout_test

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"
)

// pure lists all that the state machine may use from outside the module. The result of
// each is the same on every processor, and Go promises to keep it so. That leaves out
// clocks and I/O, but also whatever follows Unicode's tables (letter case, spaces, %q),
// sorts that do not keep equal items in order, and most of package math.
var pure = map[string]string{
	"bufio":           "NewReaderSize NewWriterSize",
	"bytes":           "Clone Equal",
	"cmp":             "Compare Or",
	"crypto/sha256":   "Size Sum256",
	"encoding/binary": "AppendUvarint BigEndian LittleEndian MaxVarintLen64 Uvarint",
	"encoding/hex":    "EncodeToString",
	"errors":          "AsType Is Join New",
	"fmt":             "Errorf", // An error's text is logged, and never stored.
	"io":              "Reader Writer",
	"iter":            "Seq Seq2",
	"maps":            "Clone",
	"math":            "Float64bits MaxInt32 MaxInt64 MaxUint32 MinInt64",
	"math/big":        "Int NewInt",
	"math/bits":       "Mul64 OnesCount64 TrailingZeros64",
	"slices": `Backward BinarySearch BinarySearchFunc Clip Clone Collect Compact Concat Contains ContainsFunc Delete DeleteFunc Equal EqualFunc
		Grow Index IndexFunc Insert Repeat Sort Sorted SortedStableFunc SortStableFunc`,
	// The two for floats are exact: the nearest value, and the shortest text that gives it back.
	"strconv":      "Atoi FormatBool FormatFloat FormatInt FormatUint Itoa ParseFloat ParseUint QuoteToASCII",
	"strings":      "Compare Contains Count Cut HasPrefix Join Trim TrimPrefix TrimSuffix",
	"time":         "Duration Hour Millisecond Minute Second Unix",
	"unicode/utf8": "DecodeRuneInString",

	"github.com/cespare/xxhash/v2": "Sum64 Sum64String",
	"github.com/tidwall/btree":     "BTreeG Map NewBTreeGOptions Options",

	"google.golang.org/protobuf/encoding/protodelim":     "MarshalTo UnmarshalOptions",
	"google.golang.org/protobuf/proto":                   "CloneOf Equal GetExtension Merge Message",
	"google.golang.org/protobuf/reflect/protoreflect":    "Enum FieldDescriptor FileDescriptor FullName Message MessageDescriptor",
	"google.golang.org/protobuf/reflect/protoregistry":   "GlobalFiles",
	"google.golang.org/protobuf/types/known/durationpb":  "Duration New",
	"google.golang.org/protobuf/types/known/structpb":    "ListValue NewBoolValue NewListValue NewNumberValue NewStringValue Struct Value",
	"google.golang.org/protobuf/types/known/timestamppb": "New Timestamp",
}

// anyOrder lists the functions that may range over a map, as they move or add up each key alone.
var anyOrder = []string{"fsm.split", "fsm.handOver", "fsm.handOverCounts", "fsm.Gauges"}

// impurities returns whatever could make two replicas differ, with its place.
func (p *typed) impurities() (found []string) {
	for _, file := range p.files {
		ast.PreorderStack(file, nil, func(node ast.Node, stack []ast.Node) bool {
			if why := p.impurity(node, stack); why != "" {
				found = append(found, fmt.Sprintf("%s: %s", p.fset.Position(node.Pos()), why))
			}
			return true
		})
	}
	return found
}

func (p *typed) impurity(node ast.Node, stack []ast.Node) string {
	switch n := node.(type) {
	case *ast.GoStmt, *ast.ChanType, *ast.SelectStmt:
		return "concurrency"
	case *ast.RangeStmt:
		if _, ok := p.TypeOf(n.X).Underlying().(*types.Map); ok && !slices.Contains(anyOrder, p.path+"."+enclosing(stack)) {
			return "a map's order varies"
		}
	case *ast.BinaryExpr:
		if conversion, ok := stack[len(stack)-1].(*ast.CallExpr); n.Op == token.MUL && p.isFloat(n) && (!ok || !p.Types[conversion.Fun].IsType()) {
			return "some processors fuse a product with the next sum; wrap it in float64()"
		}
	case *ast.AssignStmt:
		if n.Tok == token.MUL_ASSIGN && p.isFloat(n.Lhs[0]) {
			return "some processors fuse a product with the next sum; wrap it in float64()"
		}
	case *ast.CallExpr:
		if p.Types[n.Fun].IsType() && p.isFloat(n.Args[0]) && !p.isFloat(n) {
			return "processors differ on the integer for a float that is out of range"
		}
	case *ast.SelectorExpr:
		return p.impureUse(n, stack)
	}
	return ""
}

func (p *typed) impureUse(n *ast.SelectorExpr, stack []ast.Node) string {
	x, _ := n.X.(*ast.Ident)
	imported, ok := p.Uses[x].(*types.PkgName)
	if !ok {
		return ""
	}
	path, use, outer := imported.Imported().Path(), types.ExprString(n), ""
	if call, ok := stack[len(stack)-2].(*ast.CallExpr); ok {
		outer = types.ExprString(call.Fun)
	}
	switch {
	case strings.HasPrefix(path, module), slices.Contains(strings.Fields(pure[path]), n.Sel.Name):
	case use == "maps.Keys" && outer == "slices.Sorted", use == "fmt.Sprintf" && outer == "panic":
	default:
		return use + " is not known to give the same result everywhere"
	}
	return ""
}

// isFloat is false for a constant, which the compiler works out exactly.
func (p *typed) isFloat(e ast.Expr) bool {
	basic, ok := p.TypeOf(e).Underlying().(*types.Basic)
	return ok && basic.Info()&types.IsFloat != 0 && p.Types[e].Value == nil
}

func enclosing(stack []ast.Node) string {
	if f, ok := stack[1].(*ast.FuncDecl); ok {
		return f.Name.Name
	}
	return ""
}

func TestStateMachineIsPure(t *testing.T) {
	c := newTypeChecker(t)
	for _, p := range c.stateMachine() {
		for _, found := range p.impurities() {
			t.Error(found)
		}
	}

	const file = `package p
import ("fmt"; "maps"; "math"; "slices"; "strconv"; "strings"; "time")
func f(s string, x float64, m map[int]int) { %s }`
	for code, want := range map[string]int{
		`_ = fmt.Sprintf("%q", s)`: 1, `_ = strconv.Quote(s)`: 1, `_ = strings.ToUpper(s)`: 1, `_ = strings.TrimSpace(s)`: 1,
		`slices.SortFunc([]string{}, strings.Compare)`: 1, `for range m {}`: 1, `_ = slices.Collect(maps.Keys(m))`: 1,
		`_ = x*x + x`: 1, `x *= x`: 1, `_ = int64(x)`: 1, `_ = math.Exp(x)`: 1, `_ = time.Now()`: 1, `go f(s, x, m)`: 1,
		`_ = float64(x*x) + x`: 0, `_ = slices.Sorted(maps.Keys(m))`: 0, `panic(fmt.Sprintf("%q", s))`: 0,
	} {
		parsed := c.parse("p.go", fmt.Sprintf(file, code))
		imports := parsed.Decls[0].(*ast.GenDecl)
		imports.Specs = slices.DeleteFunc(imports.Specs, func(s ast.Spec) bool {
			return !strings.Contains(code, strings.Trim(s.(*ast.ImportSpec).Path.Value, `"`)+".")
		})
		if got := c.check("p", parsed).impurities(); len(got) != want {
			t.Errorf("in %s, found %q", code, got)
		}
	}
}
