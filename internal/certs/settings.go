package certs

import (
	"crypto/tls"
	"crypto/x509"
	"strings"

	"github.com/spillway/spillway/internal/hocon"
)

// Setting is an option or a parameter whose value is a PEM text, or the path of a file of certificates or keys.
type Setting struct {
	Value  string
	Errorf func(format string, args ...any) *hocon.Error
}

// SettingsAt returns the settings among some options that are given.
func SettingsAt(nodes ...*hocon.Node) (given []Setting) {
	for _, node := range nodes {
		if node != nil && (node.Text != "" || !node.IsScalar()) {
			given = append(given, Setting{node.Text, node.Errorf})
		}
	}
	return given
}

// Content returns the PEM text, or what the file holds.
func Content(r *hocon.Report, setting Setting) ([]byte, bool) {
	if IsPEM(setting.Value) {
		return []byte(setting.Value), true
	}
	content, err := r.ReadFile(FilePath(setting.Value))
	if err != nil {
		r.Fail(
			setting.Errorf("names a file that %s", hocon.MistakesIn(err, &hocon.Node{})[0].Message).
				Suggest("give the path of a file, or a PEM text"),
		)
	}
	return content, err == nil
}

// FilePath takes a path, or a file: URL.
func FilePath(written string) string {
	if path, isURL := strings.CutPrefix(written, "file:"); isURL {
		return hocon.Unescape(strings.TrimPrefix(path, "//"))
	}
	return written
}

// ReadAuthorities returns nil, which stands for the system's, if no trust store is given.
func ReadAuthorities(r *hocon.Report, given []Setting, password string) *x509.CertPool {
	if len(given) == 0 {
		return nil
	}
	if len(given) > 1 {
		r.Fail(given[1].Errorf("is a second trust store").Suggest("keep one"))
	}
	content, ok := Content(r, given[0])
	if !ok {
		return nil
	}
	pool, err := Authorities(content, password)
	if err != nil {
		r.Fail(given[0].Errorf("%v", err))
	}
	return pool
}

// ReadIdentity returns the client certificate that some settings hold between them, if any are given.
func ReadIdentity(r *hocon.Report, given []Setting, password, keyPassword string) []tls.Certificate {
	if len(given) == 0 {
		return nil
	}
	stores := make([]Store, len(given))
	for i, setting := range given {
		content, ok := Content(r, setting)
		if !ok {
			return nil
		}
		var err error
		stores[i], err = Read(content, password, keyPassword)
		if err != nil {
			r.Fail(setting.Errorf("%v", err))
			return nil
		}
	}
	identity, err := Identity(stores...)
	if err != nil {
		r.Fail(given[0].Errorf("%v", err))
	}
	return []tls.Certificate{identity}
}

// ReadVersions reads a list of Java's names for them.
func ReadVersions(r *hocon.Report, list string, errorf func(string, ...any) *hocon.Error) (lowest, highest uint16) {
	lowest = tls.VersionTLS13
	highest = tls.VersionTLS12
	isSeparator := func(r rune) bool { return strings.ContainsRune(",; ", r) }
	for name := range strings.FieldsFuncSeq(strings.ToLower(list), isSeparator) {
		switch name {
		case "tlsv1.2":
			lowest = tls.VersionTLS12
		case "tlsv1.3":
			highest = tls.VersionTLS13
		}
	}
	if lowest > highest {
		r.Fail(errorf("must list TLSv1.2 or TLSv1.3"))
	}
	return lowest, highest
}

// TrustsAnyone describes a check of the authority alone, against the system's list. Public authorities sign for
// anybody.
const TrustsAnyone = "would accept any publicly issued certificate, whatever its name"
