package db

import (
	"cmp"
	"crypto/rsa"
	"crypto/tls"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/row"
)

// Engine is a family of SQL servers.
type Engine string

// The engines. MySQL covers MariaDB.
const (
	MySQL    Engine = "mysql"
	Postgres Engine = "postgresql"
	SQLite   Engine = "sqlite"
)

// Settings is a JDBC URL and its credentials, translated.
type Settings struct {
	// Driver is nil where no database is configured.
	Driver Driver `json:"-"`
	Engine Engine
	// Address is host:port; it is empty for SQLite.
	Address string
	// Name is the database, or SQLite's file.
	Name     string
	User     string
	Password secret.Text
	// TLS is nil for a plain connection. With TLSOptional, a server that has no TLS is used without.
	TLS         *tls.Config `json:"-"`
	TLSOptional bool
	// ServerKey is MySQL's public key, which encrypts the password where there is no TLS. If it is nil,
	// FetchServerKey allows asking the server for it.
	ServerKey      *rsa.PublicKey `json:"-"`
	FetchServerKey bool
	// ConnectTimeout and SocketTimeout are zero unless the URL sets them.
	ConnectTimeout, SocketTimeout time.Duration
	// NoLocalInfile is an explicit allowLoadLocalInfile=false.
	NoLocalInfile bool
	// These are PostgreSQL's currentSchema, options and channelBinding.
	SearchPath, Options, ChannelBinding string
}

// String describes the database without its password.
func (d Settings) String() string {
	if d.InMemory() {
		return "memory"
	}
	if d.Engine == SQLite {
		return "sqlite:" + d.Name
	}
	user := ""
	if d.User != "" {
		user = d.User + "@"
	}
	return string(d.Engine) + "://" + user + d.Address + "/" + d.Name
}

// InMemory reports whether d stands for the bookkeeping of a job that has no database.
func (d Settings) InMemory() bool { return d.Engine == SQLite && d.Name == "" }

// SameServer reports whether a connection to one reaches the other's tables with the same rights.
func (d Settings) SameServer(other Settings) bool {
	if d.Engine != SQLite || other.Engine != SQLite {
		return d.Engine == other.Engine && d.Address == other.Address && d.User == other.User && (d.Engine != Postgres || d.Name == other.Name)
	}
	if d.Name == other.Name {
		return true
	}
	file, err := os.Stat(d.Name)
	otherFile, otherErr := os.Stat(other.Name)
	return err == nil && otherErr == nil && os.SameFile(file, otherFile)
}

// Qualify names a table as this connection would, from the parts of its name and a block's database and schema.
func (d Settings) Qualify(parts []string, database, schema string) (row.TableName, error) {
	if d.Engine == Postgres && len(parts) == 3 {
		if parts[0] != d.Name {
			return row.TableName{}, errOtherDatabase
		}
		parts = parts[1:]
	}
	if len(parts) > 2 || slices.Contains(parts, "") {
		return row.TableName{}, errTooManyParts
	}
	table := row.TableName{Name: parts[len(parts)-1]}
	if len(parts) == 2 {
		table.Schema = parts[0]
	}
	switch d.Engine {
	case SQLite:
		if table.Schema != "" && table.Schema != "main" {
			return row.TableName{}, errOneDatabase
		}
		table.Schema = ""
	case Postgres:
		table.Schema = cmp.Or(schema, table.Schema)
	default:
		table.Schema = cmp.Or(schema, table.Schema, database)
		if table.Schema == d.Name {
			table.Schema = ""
		}
	}
	return table, nil
}

// DefaultSchema is where the connection looks for a table that is not qualified, as far as its settings say.
func (d Settings) DefaultSchema() string {
	switch d.Engine {
	case MySQL:
		return d.Name
	case Postgres:
		first, _, _ := strings.Cut(d.SearchPath, ",")
		if quoted, isQuoted := strings.CutPrefix(strings.TrimSpace(first), `"`); isQuoted {
			return strings.TrimSuffix(quoted, `"`)
		}
		return cmp.Or(strings.ToLower(strings.TrimSpace(first)), "public")
	default:
		return ""
	}
}

// NameFor returns the name by which d reaches a table that another connection to its server names.
func (d Settings) NameFor(other Settings, table row.TableName) row.TableName {
	if table.Schema == "" && other.DefaultSchema() != d.DefaultSchema() {
		table.Schema = other.DefaultSchema()
	} else if d.Engine == MySQL && table.Schema == d.Name {
		table.Schema = ""
	}
	return table
}

var (
	errTooManyParts  = errors.New("must be table or database.table, or on PostgreSQL schema.table")
	errOneDatabase   = errors.New("has a database in it, and a SQLite file holds one database")
	errOtherDatabase = errors.New("is in another database than the URL's, which a PostgreSQL connection cannot reach")
)
