//go:build !linux

package pagecache

import "os"

// StartWriting does nothing.
func StartWriting(*os.File) error { return nil }

// Evict does nothing.
func Evict(_ *os.File, _, _ int64) error { return nil }

// NoReadAhead does nothing.
func NoReadAhead(*os.File) {}

// Lacks is never known to be true.
func Lacks(*os.File, int64) bool { return false }
