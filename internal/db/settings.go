package db

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"slices"
	"time"

	"github.com/spillway/spillway/row"

	"github.com/spillway/spillway/internal/secret"
)

// Settings is a JDBC URL and its credentials, translated.
type Settings struct {
	// Driver is nil where no database is configured. It holds the settings that only its database has.
	Driver Driver `json:"-"`
	// Address is host:port, or several of those between commas. It is empty for a database that is a file.
	Address string
	// With HostsAreEqual, any writable one of several hosts will do. With OnlyReads, any at all will.
	HostsAreEqual, OnlyReads bool
	// Name is the database, or the path of its file.
	Name     string
	User     string
	Password secret.Text
	// Tokens, unless nil, gives each connection its password. TLS is then set, and not optional.
	Tokens TokenSource `json:"-"`
	// TLS is nil for a plain connection. With TLSOptional, a server that has no TLS is used without.
	TLS         *tls.Config `json:"-"`
	TLSOptional bool
	// ConnectTimeout and SocketTimeout are zero unless the URL sets them.
	ConnectTimeout, SocketTimeout time.Duration
	// KeepTransaction is for a caller that cannot begin its transaction again after a bad row. A driver whose
	// failed bulk load would end the transaction then loads nothing in bulk.
	KeepTransaction bool
	// Pipelines lets several statements share a message. It must not be set for a pool that runs users' own SQL.
	Pipelines bool
	// OwnSchema holds the spillway_* tables. If it is empty, they are where names that are not qualified lead.
	OwnSchema string
	// Pools, unless nil, shares connections among settings that have the same Digest, which covers the URL, the
	// credentials and the certificates.
	Pools  *Pools            `json:"-"`
	Digest [sha256.Size]byte `json:"-"`
}

// TokenSource makes passwords that last for a short time, each for one host:port.
type TokenSource interface {
	Token(ctx context.Context, address, user string) (secret.Text, error)
}

// IsSet reports whether a database is configured.
func (s Settings) IsSet() bool { return s.Driver != nil }

// Abilities returns those of the driver. Where no database is configured, they are all unset.
func (s Settings) Abilities() *Abilities {
	if !s.IsSet() {
		return &Abilities{}
	}
	return s.Driver.Abilities()
}

// String describes the database without its password.
func (s Settings) String() string {
	switch {
	case !s.IsSet():
		return "no database"
	case s.InMemory():
		return "memory"
	case s.Abilities().IsFile:
		return s.Driver.Name() + ":" + s.Name
	}
	user := ""
	if s.User != "" {
		user = s.User + "@"
	}
	return s.Driver.Name() + "://" + user + s.Address + "/" + s.Name
}

// Server names the database in a sentence about an outage.
func (s Settings) Server() string { return "the database " + s.String() }

// InMemory reports whether s stands for the bookkeeping of a job that has no database.
func (s Settings) InMemory() bool { return s.Abilities().IsFile && s.Name == "" }

// SameServer reports whether a connection to one reaches the other's tables with the same rights.
func (s Settings) SameServer(other Settings) bool {
	return s.IsSet() && other.IsSet() && s.Driver.Name() == other.Driver.Name() && s.Driver.SameServer(s, other)
}

// Qualify names a table as this connection would, from the parts of its name and a block's database and schema.
func (s Settings) Qualify(parts []string, database, schema string) (row.TableName, error) {
	return s.Driver.Qualify(s, parts, database, schema)
}

// DefaultSchema is where the connection looks for a table that is not qualified, as far as its settings say.
func (s Settings) DefaultSchema() string { return s.Driver.DefaultSchema(s) }

// NameFor returns the name by which s reaches a table that another connection to its server names.
func (s Settings) NameFor(other Settings, table row.TableName) row.TableName {
	if table.Schema == "" && other.DefaultSchema() != s.DefaultSchema() {
		table.Schema = other.DefaultSchema()
		return table
	}
	return s.Driver.Shorten(s, table)
}

var errTooManyParts = errors.New("must be table or database.table, or on PostgreSQL schema.table")

// JoinName makes a table's name of one part, or of a schema and a name.
func JoinName(parts []string) (row.TableName, error) {
	if len(parts) > 2 || slices.Contains(parts, "") {
		return row.TableName{}, errTooManyParts
	}
	table := row.TableName{Name: parts[len(parts)-1]}
	if len(parts) == 2 {
		table.Schema = parts[0]
	}
	return table, nil
}
