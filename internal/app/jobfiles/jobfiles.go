// Package jobfiles finds and loads the job files that a command line names, one by one or as folders.
package jobfiles

import (
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/usage"
)

var extensions = []string{".conf", ".config", ".hocon", ".json"}

// Parser reads the text of a job file.
type Parser func(path string, text []byte) (*config.Job, error)

// File is a job file as it was at one moment. It has a Job or an Err.
type File struct {
	Path string
	Text []byte
	Job  *config.Job
	Err  error
}

// Load reads a file.
func Load(path string, parse Parser) File {
	text, err := hocon.ReadFile(path)
	if err != nil {
		return File{Path: path, Err: &config.Error{Mistakes: hocon.MistakesIn(err, &hocon.Node{})}}
	}
	return Parse(path, text, parse)
}

// Parse is Load for a text that is already read.
func Parse(path string, text []byte, parse Parser) File {
	f := File{Path: path, Text: text}
	f.Job, f.Err = parse(path, text)
	return f
}

// Sources returns the file itself, and then all that its job was read from.
func (f File) Sources() []hocon.File {
	own := hocon.File{Path: f.Path}
	if f.Text != nil {
		own.Digest = sha256.Sum256(f.Text)
	}
	sources := []hocon.File{own}
	if mistakes, ok := errors.AsType[*config.Error](f.Err); ok {
		return append(sources, mistakes.Files...)
	}
	if f.Job != nil {
		return append(sources, f.Job.Files...)
	}
	return sources
}

// IsOne reports whether the arguments are one file, and neither several nor a folder.
func IsOne(arguments []string) bool { return len(arguments) == 1 && !isFolder(arguments[0]) }

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// List replaces each folder among the arguments by its job files. It follows links, as a ConfigMap's files are links.
func List(arguments []string) ([]string, error) {
	var paths []string
	for _, argument := range arguments {
		found := []string{argument}
		if isFolder(argument) {
			var err error
			if found, err = listFolder(argument); err != nil {
				return nil, err
			}
		}
		for _, path := range found {
			if !slices.ContainsFunc(paths, func(known string) bool { return isSame(known, path) }) {
				paths = append(paths, path)
			}
		}
	}
	return paths, nil
}

func listFolder(folder string) (paths []string, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		name := entry.Name()
		path := filepath.Join(folder, name)
		isHidden := strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_")
		if isHidden || !slices.Contains(extensions, strings.ToLower(filepath.Ext(name))) {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			paths = append(paths, path)
		}
	}
	return paths, err
}

func isSame(a, b string) bool { return filepath.Clean(a) == filepath.Clean(b) }

// IsPartOf reports whether a file is among another's Sources. It then need not be a job of its own.
func IsPartOf(path string, sources []hocon.File) bool {
	return len(sources) > 0 &&
		slices.ContainsFunc(sources[1:], func(part hocon.File) bool { return isSame(part.Path, path) })
}

// LoadAll loads the files of some arguments. It leaves out those that are only a part of another.
func LoadAll(arguments []string, parse Parser) ([]File, error) {
	paths, err := List(arguments)
	if err != nil {
		return nil, usage.Error(err.Error())
	}
	if len(paths) == 0 {
		return nil, NoFiles(arguments)
	}
	loaded := make([]File, len(paths))
	for i, path := range paths {
		loaded[i] = Load(path, parse)
	}
	var files []File
	byName := map[string]string{}
	for _, f := range loaded {
		if f.Err != nil && slices.ContainsFunc(loaded, func(other File) bool { return IsPartOf(f.Path, other.Sources()) }) {
			continue
		}
		if f.Job != nil && byName[f.Job.Name] != "" {
			f = File{Path: f.Path, Err: SameName(f.Job, byName[f.Job.Name])}
		} else if f.Job != nil {
			byName[f.Job.Name] = f.Path
		}
		files = append(files, f)
	}
	return files, nil
}

// Errors joins those of the files.
func Errors(files []File) (err error) {
	for _, f := range files {
		err = errors.Join(err, f.Err)
	}
	return err
}

// NoFiles is the error for folders that have none.
func NoFiles(folders []string) error {
	return usage.Errorf("%s has no job file; their names end in %s, and do not begin with . or _",
		strings.Join(folders, ", "), strings.Join(extensions, ", "))
}

// SameName is the error for a job whose name another file has.
func SameName(j *config.Job, otherPath string) error {
	return usage.Errorf("%s and %s are both the job %q; give each its own job.name", otherPath, j.File, j.Name)
}
