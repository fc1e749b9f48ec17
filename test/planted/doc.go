// Package planted shows that the checkers can fail. It is part of lobbynode's
// implementation, not its public API.
//
// Each patch in testdata plants one bug. The test applies it to a copy of the
// files that it touches, builds with those as an overlay, and requires the named
// checker to catch it. The working tree is never changed.
//
//	go test -tags planted -v -timeout 30m ./test/planted
//
// To add a bug, make the edit, save `git diff -U2` of it as testdata/NAME.patch
// under a line that says what it breaks, undo the edit, and add a row to the
// table in planted_test.go.
package planted
