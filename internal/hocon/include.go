package hocon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const maxFiles = 256

var includeStart = regexp.MustCompile(`^include[\s\pZ]*("|(required|file|url|classpath)\()`)

// fileSet is what a file and its includes share.
type fileSet struct {
	open         []string
	count, bytes int
	warnings     []*Error
	log          *fileLog
}

func (f *fileSet) enter(path string, size int) (leave func(), err error) {
	f.count++
	f.bytes += size
	if f.bytes > maxBytes {
		return nil, fmt.Errorf("a job file with its includes may have at most %d MiB", maxBytes>>20)
	}
	if f.count > maxFiles {
		return nil, fmt.Errorf("a job may include at most %d files", maxFiles)
	}
	f.open = append(f.open, realPath(path))
	return func() { f.open = f.open[:len(f.open)-1] }, nil
}

// realPath gives each file one name, as far as the file system tells.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return path
}

func (p *parser) atInclude() bool { return includeStart.MatchString(p.rest) }

// include reads an include statement, and then its file into the object.
func (p *parser) include(into *object) *Error {
	at := p.here()
	name, required, err := p.includeStatement()
	if err != nil {
		return err
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(filepath.Dir(p.file), name)
	}
	path, findErr := findInclude(name)
	if errors.Is(findErr, fs.ErrNotExist) && !required {
		p.files.log.files = append(p.files.log.files, File{Path: name})
		p.files.warnings = append(p.files.warnings, at.errorf("the included file %s does not exist", name).
			Suggest(`write include required("...") to make that an error`))
		return nil
	}
	if findErr != nil {
		return at.errorf("cannot include %s: %s", name, reason(findErr))
	}
	if slices.Contains(p.files.open, realPath(path)) {
		return at.errorf("%s includes itself", path).Suggest("remove one of the includes that lead back to this file")
	}
	text, readErr := p.files.log.read(path)
	if readErr != nil {
		return at.errorf("cannot include %s: %s", name, reason(readErr))
	}
	included := &parser{
		scanner: scanner{file: path, path: p.path},
		files:   p.files, keys: p.keys, scope: strings.Join(p.keys, pathSeparator), depth: p.depth,
	}
	if err := included.descend(1); err != nil {
		return err
	}
	return included.document(text, into)
}

func (p *parser) includeStatement() (name string, required bool, err *Error) {
	malformed := p.errorf("only a local file can be included").
		Suggest(`write include "other.conf" or include required("other.conf")`)
	p.accept("include")
	p.skipBlank()
	parentheses := 0
	required = p.accept("required(")
	if required {
		parentheses++
	}
	p.spaces()
	if p.accept("file(") {
		parentheses++
	}
	p.spaces()
	if p.peek() != '"' {
		return "", false, malformed
	}
	name, err = p.quoted()
	if err != nil {
		return "", false, err
	}
	for range parentheses {
		p.spaces()
		if !p.accept(")") {
			return "", false, malformed
		}
	}
	if name == "" || strings.Contains(name, "://") {
		return "", false, malformed
	}
	return name, required, nil
}

// findInclude returns the file that a name stands for; its extension may be left out.
func findInclude(name string) (string, error) {
	missing := fs.ErrNotExist
	for _, path := range []string{name, name + ".conf", name + ".json"} {
		info, err := os.Stat(path)
		switch {
		case err == nil && info.Mode().IsRegular():
			return path, nil
		case err == nil:
			missing = errors.New("it is not a regular file")
		case !errors.Is(err, fs.ErrNotExist):
			return "", err
		}
	}
	return "", missing
}
