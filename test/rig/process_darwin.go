package rig

import (
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// dieWithParent has no counterpart on macOS.
func dieWithParent() *syscall.SysProcAttr { return nil }

// environments maps each PID to its arguments and variables. A zombie has none.
func environments() (map[int][]string, error) {
	procs, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	all := map[int][]string{}
	for i := range procs {
		pid := int(procs[i].Proc.P_pid)
		block, _ := unix.SysctlRaw("kern.procargs2", pid) // gone, or another user's
		all[pid] = strings.Split(string(block), "\x00")
	}
	return all, err
}
