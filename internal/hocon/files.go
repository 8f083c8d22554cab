package hocon

import (
	"crypto/sha256"
	"path/filepath"
	"strings"

	"github.com/magiconair/properties"
)

// File is one that a job file depends on, with a digest of what it held. The digest is zero if it could not be read.
type File struct {
	Path   string
	Digest [sha256.Size]byte
}

// Now returns the same file with the digest of what it holds now.
func (f File) Now() File {
	f.Digest = [sha256.Size]byte{}
	if content, err := readBounded(f.Path); err == nil {
		f.Digest = sha256.Sum256(content)
	}
	return f
}

// fileLog lists the files that have been read for one job file. A nil one lists nothing.
type fileLog struct{ files []File }

func (l *fileLog) read(path string) ([]byte, error) {
	file := File{Path: path}
	content, err := readBounded(path)
	if err == nil {
		file.Digest = sha256.Sum256(content)
	}
	if l != nil {
		l.files = append(l.files, file)
	}
	return content, err
}

// NewReport returns a report whose ReadFile adds to the files of the node's job file.
func (n *Node) NewReport() *Report { return &Report{log: n.log} }

// ReadFile is the package's ReadFile for a file that an option names, and adds it to Files.
func (r *Report) ReadFile(path string) ([]byte, error) {
	content, err := r.log.read(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	return content, nil
}

// Files returns those that the job file has included or named so far.
func (r *Report) Files() []File {
	if r.log == nil {
		return nil
	}
	return r.log.files
}

// fileVariable is the name in ${from_file:PATH} and ${from_file:PATH:KEY}.
const fileVariable = "from_file"

// readVariable returns a file's text without its last line break, or the value of a key in a properties file.
func (r *resolver) readVariable(at site, place string) (string, *Error) {
	path, key, hasKey := strings.Cut(place, ":")
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(at.File), path)
	}
	content, err := r.log.read(path)
	if err != nil {
		return "", at.errorf("cannot read %s: %s", path, reason(err))
	}
	if len(content) > maxBytes {
		return "", at.errorf("%s has more than %d MiB", path, maxBytes>>20)
	}
	text, err := normalize(content)
	if err != nil {
		return "", at.errorf("%s %v", path, err)
	}
	if !hasKey {
		return strings.TrimRight(text, "\n"), nil
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes([]byte(text))
	if err != nil { // its text could quote a secret
		return "", at.errorf("%s is not in the form of Java's properties", path).Suggest("write one name=value on each line")
	}
	value, found := parsed.Get(key)
	if !found {
		return "", at.errorf("%s has no key %s", path, SafeName(key))
	}
	return value, nil
}
