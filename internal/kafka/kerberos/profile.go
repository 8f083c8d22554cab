package kerberos

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// profile is the relations of krb5.conf files, in order. The library's own reader is not used, because it knows no
// include or includedir, and panics at a block inside a realm's.
type profile []relation

// relation is a line such as "kdc = a", under its section and blocks: realms, EXAMPLE.COM, kdc.
type relation struct {
	path  []string
	value string
}

// FileReader returns a file's content. The job file's own also notes the file, so that a change of it is noticed.
type FileReader func(path string) ([]byte, error)

const maxIncludeDepth = 8

var (
	includeLine  = regexp.MustCompile(`^(include|includedir)\s+([^=\s].*)$`)
	sectionLine  = regexp.MustCompile(`^\[([^\]]+)\]`)
	includedName = regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)
	// MIT's reader knows no comment after a value, but people write them, and no value that is used here has these.
	trailingComment = regexp.MustCompile(`\s+[#;].*`)
)

func (p *profile) readFile(read FileReader, file string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("%s includes itself", file)
	}
	content, err := read(file)
	if err != nil {
		return err
	}
	var path []string
	for i, line := range strings.Split(strings.TrimPrefix(string(content), "\ufeff"), "\n") {
		line = strings.TrimSpace(trailingComment.ReplaceAllString(line, ""))
		name, value, assigns := strings.Cut(line, "=")
		name = strings.TrimSuffix(strings.TrimSpace(name), "*")
		value = strings.TrimSpace(value)
		include := includeLine.FindStringSubmatch(line)
		section := sectionLine.FindStringSubmatch(line)
		switch {
		case line == "", line[0] == '#', line[0] == ';', line == "{":
		case include != nil:
			if err := p.include(read, include[2], include[1] == "includedir", depth); err != nil {
				return err
			}
		case section != nil:
			path = []string{section[1]}
		case path == nil: // What comes before the first section is a comment.
		case line[0] == '}' && len(path) > 1:
			path = path[:len(path)-1]
		case !assigns:
			return fmt.Errorf("%s, line %d: expected name = value", file, i+1)
		case value == "{", value == "" && path[0] == "realms" && len(path) == 1:
			path = append(path, name)
		default:
			*p = append(*p, relation{append(path[:len(path):len(path)], name), strings.Trim(value, `"`)})
		}
	}
	return nil
}

func (p *profile) include(read FileReader, target string, isFolder bool, depth int) error {
	if !isFolder {
		return p.readFile(read, target, depth+1)
	}
	entries, err := os.ReadDir(target)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() || !includedName.MatchString(entry.Name()) {
			continue
		}
		if err := p.readFile(read, filepath.Join(target, entry.Name()), depth+1); err != nil {
			return err
		}
	}
	return nil
}

// libraryDefault returns the first value of a name in [libdefaults], which is the one that counts.
func (p profile) libraryDefault(name string) string {
	for _, r := range p {
		if len(r.path) == 2 && r.path[0] == "libdefaults" && r.path[1] == name {
			return r.value
		}
	}
	return ""
}
