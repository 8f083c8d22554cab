package dlq

import (
	"errors"
	"math"
	"os"

	"golang.org/x/sys/windows"
)

// tryLock locks a byte far past the end, since a lock here also keeps readers from the bytes that it covers.
func tryLock(file *os.File) (bool, error) {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, &windows.Overlapped{OffsetHigh: math.MaxInt32})
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return false, nil
	}
	return err == nil, err
}

// syncFolder has nothing to do, as NTFS journals a folder's entries.
func syncFolder(string) error { return nil }

// checkWritable only looks, as nothing short of a write tells what the access lists allow.
func checkWritable(folder string) error {
	_, err := os.Stat(folder)
	return err
}
