package dlq

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spillway/spillway/internal/retry"
)

// errorFile appends letters to a file that other stages and members may share. It is opened for each
// page, so it can be moved away at any time.
type errorFile struct {
	path      string
	layout    fileLayout
	dataChars int
}

func newErrorFile(settings *ErrorFile, dataChars int) *errorFile {
	f := &errorFile{path: settings.Path, layout: jsonLayout{settings.Columns}, dataChars: dataChars}
	if settings.CSV {
		f.layout = csvLayout{settings.Columns}
	}
	return f
}

// CheckErrorFile fails if a file could not take letters, and otherwise describes it. It changes nothing.
func CheckErrorFile(settings *ErrorFile) (string, error) {
	file, err := os.OpenFile(settings.Path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return settings.Path + " will be created", mayCreate(settings.Path)
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	if _, err := newErrorFile(settings, 0).measure(file); err != nil {
		return "", fmt.Errorf("%s: %w", settings.Path, err)
	}
	return settings.Path, nil
}

func mayCreate(path string) error {
	folder := filepath.Dir(path)
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) && folder != path {
		return mayCreate(folder)
	}
	if err := checkWritable(folder); err != nil {
		return fmt.Errorf("cannot write in %s: %w", folder, err)
	}
	return nil
}

// create is for a start, where a path that cannot be written is a mistake to report.
func (f *errorFile) create(ctx context.Context) error {
	err := f.write(ctx, nil)
	if ctx.Err() != nil {
		return err
	}
	return retry.Permanent(err)
}

// write returns once the letters are on disk.
func (f *errorFile) write(ctx context.Context, letters []*Letter) error {
	var text []byte
	for _, l := range letters {
		text = append(f.layout.appendLetter(text, newRecord(l, f.dataChars, whole).values), f.layout.terminator()...)
	}
	if err := f.appendLocked(ctx, text); err != nil {
		return fmt.Errorf("error file %s: %w", f.path, err)
	}
	return nil
}

func (f *errorFile) appendLocked(ctx context.Context, text []byte) (err error) {
	if err := makeFolder(filepath.Dir(f.path)); err != nil {
		return err
	}
	file, err := os.OpenFile(f.path, os.O_RDWR|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }() // which also unlocks it
	if err := lock(ctx, file); err != nil {
		return err
	}
	size, err := f.measure(file)
	if err != nil {
		return err
	}
	end, lead, err := f.mend(file, size)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(append(lead, text...), end)
	if err == nil {
		err = file.Sync()
	}
	if err == nil && end == 0 {
		err = syncFolder(filepath.Dir(f.path))
	}
	if err != nil {
		_ = file.Truncate(end) // the whole page is tried again; if this fails too, mend cuts a torn letter
	}
	return err
}

// makeFolder makes a folder and its parents so that they outlast a power cut.
func makeFolder(folder string) error {
	parent := filepath.Dir(folder)
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) || parent == folder {
		return err
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(folder, 0o750); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

// lock polls, because a blocking lock could not be given up when ctx ends.
func lock(ctx context.Context, file *os.File) error {
	err := retry.Poll(ctx, 5*time.Millisecond, retry.Forever, func() (bool, error) {
		locked, err := tryLock(file)
		return locked || err != nil, err
	})
	if err != nil && errors.Is(err, ctx.Err()) {
		return fmt.Errorf("another process has it locked: %w", err)
	}
	return err
}

// measure returns the size of a file that letters may be added to.
func (f *errorFile) measure(file *os.File) (int64, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if !info.Mode().IsRegular() {
		return 0, errors.New("it is not a regular file, so it cannot be synced")
	}
	header := f.layout.header()
	start := make([]byte, min(int64(len(header)), info.Size()))
	if _, err := file.ReadAt(start, 0); err != nil {
		return 0, err
	}
	if !bytes.HasPrefix(header, start) {
		return 0, errors.New("its first line is not this job's header; move it away, or name another path")
	}
	return info.Size(), nil
}

// mend cuts off the letter that a crash has torn, which is still waiting in the store. It returns where
// the next one goes, and what must come before it.
func (f *errorFile) mend(file *os.File, size int64) (end int64, lead []byte, err error) {
	if header := f.layout.header(); size < int64(len(header)) {
		return 0, header, nil
	}
	tail, err := readTail(file, size, []byte(f.layout.terminator()))
	if err != nil || len(tail) == 0 {
		return size, nil, err
	}
	// After a power cut the part that was not synced may read as zeros.
	if !f.layout.isTorn(bytes.TrimRight(tail, "\x00")) {
		return size, []byte(f.layout.terminator()), nil
	}
	end = size - int64(len(tail))
	return end, nil, file.Truncate(end)
}

// readTail returns what follows the last terminator.
func readTail(file io.ReaderAt, size int64, terminator []byte) ([]byte, error) {
	for length := int64(512); ; length *= 4 {
		tail := make([]byte, min(length, size))
		if _, err := file.ReadAt(tail, size-int64(len(tail))); err != nil {
			return nil, err
		}
		if last := bytes.LastIndex(tail, terminator); last >= 0 {
			return tail[last+len(terminator):], nil
		} else if length >= size {
			return tail, nil
		}
	}
}
