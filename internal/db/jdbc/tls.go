package jdbc

import (
	"crypto/tls"
	"net"

	"github.com/spillway/spillway/internal/certs"

	"github.com/spillway/spillway/internal/db"
)

// Parameters are some of a connection's parameters, by the names under which the driver keeps them.
type Parameters map[string]Parameter

// TLSMode says how much of TLS a connection insists on.
type TLSMode int

// The modes, from the weakest to the strictest.
const (
	TLSDisabled TLSMode = iota
	TLSPreferred
	TLSRequired
	TLSVerifyCA
	TLSVerifyIdentity
)

// First returns the first of some parameters that is given.
func (t Parameters) First(names ...string) Parameter {
	for _, name := range names {
		if p, ok := t[name]; ok {
			return p
		}
	}
	return Parameter{}
}

// Secure gives a connection TLS. Without a trust store of its own it trusts the system's authorities.
func (u *URL) Secure(database *db.Settings, mode TLSMode, trustStores []certs.Setting, password string) {
	host, _, _ := net.SplitHostPort(database.Hosts()[0])
	config := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12, InsecureSkipVerify: mode < TLSVerifyCA}
	if mode >= TLSVerifyCA {
		config.RootCAs = certs.ReadAuthorities(u.Report, trustStores, password)
	}
	if mode == TLSVerifyCA {
		certs.IgnoreName(config)
	}
	database.TLS = config
	database.TLSOptional = mode == TLSPreferred
}

// Stores returns those of some parameters that are given, each naming certificates or keys.
func (t Parameters) Stores(names ...string) (given []certs.Setting) {
	for _, name := range names {
		if p := t[name]; p.Value != "" {
			given = append(given, certs.Setting{Value: p.Value, Errorf: p.Errorf})
		}
	}
	return given
}
