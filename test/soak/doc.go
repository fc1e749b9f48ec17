// Package soak plays a thousand matches on real processes, some of which crash or
// hang, and checks that nothing builds up. It is implementation, not public API.
//
//	go test -tags soak -count 1 -v ./test/soak
package soak
