package idle

import (
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/procfs"
)

// ownThreads is how many threads a look at the machine tends to wake: Go's monitor, and one
// that searches for work.
const ownThreads = 2

// machine counts all of the cores, as the file counts all of the threads, even in a container.
var machine = sync.OnceValues(func() (loadavg *os.File, cores int) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, 0
	}
	stat, err := proc.Stat()
	if err != nil {
		return nil, 0
	}
	loadavg, _ = os.Open("/proc/loadavg") // Reading nil fails too.
	return loadavg, len(stat.CPU)
})

// machineIsBusy reports whether threads are waiting for a core at this moment.
func machineIsBusy() bool {
	loadavg, cores := machine()
	var line [128]byte
	n, _ := loadavg.ReadAt(line[:], 0)
	return runnable(string(line[:n])) > cores+ownThreads
}

// runnable reads the 3 in "0.20 0.18 0.12 3/80 11206", or gives zero.
func runnable(loadavg string) int {
	before, _, _ := strings.Cut(loadavg, "/")
	count, _ := strconv.Atoi(before[strings.LastIndexByte(before, ' ')+1:])
	return count
}
