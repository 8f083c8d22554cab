package config

import (
	"crypto/tls"
	"crypto/x509"
	"strings"

	"github.com/spillway/spillway/internal/certs"
	"github.com/spillway/spillway/internal/hocon"
)

// storeSetting is an option or a parameter whose value is a PEM text, or the path of a file of certificates or keys.
type storeSetting struct {
	value  string
	errorf func(format string, args ...any) *hocon.Error
}

// storesAt returns the settings among some options that are given.
func storesAt(nodes ...*hocon.Node) (given []storeSetting) {
	for _, node := range nodes {
		if node != nil && (node.Text != "" || !node.IsScalar()) {
			given = append(given, storeSetting{node.Text, node.Errorf})
		}
	}
	return given
}

// stores is storesAt for a connection's parameters.
func (t tlsParameters) stores(names ...string) (given []storeSetting) {
	for _, name := range names {
		if p := t[name]; p.value != "" {
			given = append(given, storeSetting{p.value, p.errorf})
		}
	}
	return given
}

func (l *loader) storeContent(setting storeSetting) ([]byte, bool) {
	if certs.IsPEM(setting.value) {
		return []byte(setting.value), true
	}
	content, err := hocon.ReadFile(filePath(setting.value))
	if err != nil {
		l.fail(setting.errorf("names a file that %s", mistakesIn(err, &hocon.Node{})[0].Message).Suggest("give the path of a file, or a PEM text"))
	}
	return content, err == nil
}

// filePath takes a path, or a file: URL.
func filePath(written string) string {
	if path, isURL := strings.CutPrefix(written, "file:"); isURL {
		return unescape(strings.TrimPrefix(path, "//"))
	}
	return written
}

// authorities returns nil, which stands for the system's, if no trust store is given.
func (l *loader) authorities(given []storeSetting, password string) *x509.CertPool {
	if len(given) == 0 {
		return nil
	} else if len(given) > 1 {
		l.fail(given[1].errorf("is a second trust store").Suggest("keep one"))
	}
	content, ok := l.storeContent(given[0])
	if !ok {
		return nil
	}
	pool, err := certs.Authorities(content, password)
	if err != nil {
		l.fail(given[0].errorf("%v", err))
	}
	return pool
}

// identity returns the client certificate that some settings hold between them, if any are given.
func (l *loader) identity(given []storeSetting, password, keyPassword string) []tls.Certificate {
	if len(given) == 0 {
		return nil
	}
	stores := make([]certs.Store, len(given))
	for i, setting := range given {
		content, ok := l.storeContent(setting)
		if !ok {
			return nil
		}
		var err error
		stores[i], err = certs.Read(content, password, keyPassword)
		if err != nil {
			l.fail(setting.errorf("%v", err))
			return nil
		}
	}
	identity, err := certs.Identity(stores...)
	if err != nil {
		l.fail(given[0].errorf("%v", err))
	}
	return []tls.Certificate{identity}
}

// tlsVersions reads a list of Java's names for them.
func (l *loader) tlsVersions(list string, errorf func(string, ...any) *hocon.Error) (lowest, highest uint16) {
	lowest = tls.VersionTLS13
	highest = tls.VersionTLS12
	for name := range strings.FieldsFuncSeq(strings.ToLower(list), func(r rune) bool { return strings.ContainsRune(",; ", r) }) {
		switch name {
		case "tlsv1.2":
			lowest = tls.VersionTLS12
		case "tlsv1.3":
			highest = tls.VersionTLS13
		}
	}
	if lowest > highest {
		l.fail(errorf("must list TLSv1.2 or TLSv1.3"))
	}
	return lowest, highest
}
