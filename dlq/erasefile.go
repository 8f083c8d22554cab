package dlq

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"time"
)

// fileCleaner erases the copies in one error file. It overwrites each letter where it stands, with text of the same
// length. A new file would leave the data in the old one, and a member that waits for the lock would append to that.
type fileCleaner struct {
	*eraser
	file *errorFile
}

func (e *eraser) addFile(settings *ErrorFile) {
	if !slices.ContainsFunc(e.files, func(f *fileCleaner) bool { return f.file.path == settings.Path }) {
		e.files = append(e.files, &fileCleaner{eraser: e, file: newErrorFile(settings, 0)})
	}
}

func (f *fileCleaner) place() string { return "error file " + f.file.path }

// use does nothing if the file is missing.
func (f *fileCleaner) use(flag int, body func(*os.File) error) error {
	file, err := os.OpenFile(f.file.path, flag, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		err = errors.Join(body(file), file.Close()) // which also unlocks it
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.place(), err)
	}
	return nil
}

func (f *fileCleaner) scan(ctx context.Context, visit func(*letterCopy)) error {
	return f.use(os.O_RDONLY, func(file *os.File) error {
		return f.eachLine(ctx, file, func(line []byte, _ int64) error {
			if c := f.parse(line); c != nil {
				visit(c)
			}
			return nil
		})
	})
}

func (f *fileCleaner) clean(ctx context.Context) error {
	return f.use(os.O_RDWR, func(file *os.File) error {
		if err := lock(ctx, file); err != nil {
			return err
		}
		// A letter that a crash has torn may have lost its id, so it is cut off as the next writer would.
		if size, err := f.file.measure(file); err == nil {
			if _, _, err := f.file.mend(file, size); err != nil {
				return err
			}
		}
		var foreign int64
		err := f.eachLine(ctx, file, func(line []byte, at int64) error {
			c := f.parse(line)
			if c == nil && at > 0 && f.search.isIn(string(line)) {
				foreign++
			}
			if c == nil || !f.isErased(c.id()) || c.isBlank() {
				return nil
			}
			_, err := file.WriteAt(f.blank(line), at)
			if err == nil {
				f.report.cleaned(f.place(), 1)
			}
			return err
		})
		if foreign > 0 {
			f.report.remains(Remainder{
				Kind: InErrorFile, Place: f.place(), Count: foreign,
				Why: "these lines have the text of the search, but are not letters as Spillway writes them; edit them by hand",
			})
		}
		return errors.Join(err, file.Sync())
	})
}

// eachLine visits each letter's text, without its terminator, and says where it starts.
func (f *fileCleaner) eachLine(ctx context.Context, file *os.File, visit func(line []byte, at int64) error) error {
	terminator := []byte(f.file.layout.terminator())
	reader := bufio.NewReaderSize(io.NewSectionReader(file, 0, math.MaxInt64), 64<<10)
	var line []byte
	var at int64
	for ctx.Err() == nil {
		part, err := reader.ReadSlice('\n')
		line = append(line, part...)
		switch {
		case errors.Is(err, io.EOF):
			return visit(line, at)
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return err
		case bytes.HasSuffix(line, terminator):
			if err := visit(line[:len(line)-len(terminator)], at); err != nil {
				return err
			}
			at += int64(len(line))
			line = line[:0]
		}
	}
	return ctx.Err()
}

// parse returns nil for a line that is no letter. It goes by the cells' order, as their names may have been changed.
func (f *fileCleaner) parse(line []byte) *letterCopy {
	spans := f.file.layout.cells(line)
	if len(spans) < len(columns) {
		return nil
	}
	c := &letterCopy{cells: make(map[string]string, len(columns))}
	for i, column := range columns {
		c.cells[column.name] = f.file.layout.text(line[spans[i].from:spans[i].to])
	}
	var err error
	c.occurred, err = time.Parse(time.RFC3339Nano, c.cells[timeColumn])
	if err != nil || !IsLetterID(c.id()) {
		return nil
	}
	c.value = []byte(c.cells[originalDataColumn])
	return c
}

// blank returns a letter's line without its data, and as long as it was.
func (f *fileCleaner) blank(line []byte) []byte {
	spans := f.file.layout.cells(line)
	var rest []byte
	var message span
	for i, column := range columns {
		switch at := spans[i]; column.name {
		case messageColumn:
			message = at
		case stacktraceColumn, originalDataColumn:
			rest = append(rest, line[spans[i-1].to:at.from]...)
			rest = append(rest, f.file.layout.emptyCell(at.to-at.from)...)
		default:
			if message.to > 0 {
				rest = append(rest, line[spans[i-1].to:at.to]...)
			}
		}
	}
	rest = append(rest, line[spans[len(columns)-1].to:]...)
	return slices.Concat(line[:message.from], f.file.layout.erasedCell(len(line)-message.from-len(rest)), rest)
}
