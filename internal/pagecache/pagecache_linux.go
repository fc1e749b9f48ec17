package pagecache

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// StartWriting sends a file on its way to the device.
func StartWriting(f *os.File) error { return syncRange(f, 0, 0, unix.SYNC_FILE_RANGE_WRITE) }

// Evict waits until the device has part of a file, and frees that part's memory. A length
// of zero reaches the file's end. A later Sync does not repeat its error.
func Evict(f *os.File, offset, length int64) error {
	if err := syncRange(f, offset, length, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT); err != nil {
		return err
	}
	_ = unix.Fadvise(int(f.Fd()), offset, length, unix.FADV_DONTNEED) // It is only advice.
	return nil
}

// NoReadAhead stops the kernel from reading ahead in a file, which no rate would count.
func NoReadAhead(f *os.File) {
	_ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_RANDOM) // It is only advice.
}

// Lacks reports whether a read at an offset is known to need the device.
func Lacks(f *os.File, offset int64) bool {
	var stat unix.Cachestat_t
	err := unix.Cachestat(uint(f.Fd()), &unix.CachestatRange{Off: uint64(offset), Len: 1}, &stat, 0)
	if err == nil {
		return stat.Cache == 0
	}
	// Before Linux 6.5. This starts the read, which a quick device may finish in time.
	_, err = unix.Preadv2(int(f.Fd()), [][]byte{{0}}, offset, unix.RWF_NOWAIT)
	return errors.Is(err, unix.EAGAIN)
}

func syncRange(f *os.File, offset, length int64, flags int) error {
	err := unix.SyncFileRange(int(f.Fd()), offset, length, flags)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM) {
		return nil // Some sandboxes lack the call.
	}
	return os.NewSyscallError("sync_file_range", err)
}
