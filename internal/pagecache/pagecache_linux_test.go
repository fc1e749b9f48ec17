package pagecache_test

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/lobbynode/lobbynode/internal/pagecache"
)

func TestWhatIsEvictedComesBackOnlyAsItIsRead(t *testing.T) {
	const size = 1 << 20
	must := func(_ int, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	f, err := os.Create(filepath.Join(t.TempDir(), "pack"))
	must(0, err)
	defer f.Close()
	var system unix.Statfs_t
	must(0, unix.Fstatfs(int(f.Fd()), &system))
	if system.Type != unix.EXT4_SUPER_MAGIC && system.Type != unix.XFS_SUPER_MAGIC || unix.Cachestat(uint(f.Fd()), new(unix.CachestatRange), new(unix.Cachestat_t), 0) != nil {
		t.Skip("only ext4 and XFS, from Linux 6.5, are sure to say what is in memory")
	}
	must(f.Write(make([]byte, size)))
	if pagecache.Lacks(f, 0) {
		t.Error("what was just written is not in memory")
	}
	must(0, pagecache.Evict(f, 0, 0))
	pagecache.NoReadAhead(f)
	must(f.ReadAt(make([]byte, 128<<10), 0))
	if !pagecache.Lacks(f, 192<<10) {
		t.Error("what was evicted, and has not been read since, is in memory")
	}
}
