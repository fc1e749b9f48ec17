package rig

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// dieWithParent covers a test that times out, and so runs no cleanup. Games
// then end by themselves, after lobby_lost_timeout.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// environments maps each PID to its variables. A zombie has none.
func environments() (map[int][]string, error) {
	entries, err := os.ReadDir("/proc")
	all := map[int][]string{}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			block, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)) // gone, or another user's
			all[pid] = strings.Split(string(block), "\x00")
		}
	}
	return all, err
}
