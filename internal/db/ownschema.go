package db

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Schemas is the part of a Dialect that lets the spillway_* tables have a schema of their own, which on MySQL is a
// database.
type Schemas interface {
	// OwnSchema returns that of the pool's settings.
	OwnSchema() string
	// MissingGrant returns what an administrator must run before the user can make a schema, if it is missing, and use
	// new tables in it. It is empty if nothing, and changes nothing.
	MissingGrant(ctx context.Context, pool *Pool, schema string) (string, error)
	// TakesNewTables reports whether a schema, once it exists, gets the new tables whose names are not qualified.
	TakesNewTables(ctx context.Context, q Querier, schema string) (bool, error)
}

// OwnSchema implements Schemas.
func (s Standard) OwnSchema() string { return s.Schema }

// MissingGrant implements Schemas for a database that has no users.
func (Standard) MissingGrant(context.Context, *Pool, string) (string, error) { return "", nil }

// TakesNewTables implements Schemas for a database that has no search path.
func (Standard) TakesNewTables(context.Context, Querier, string) (bool, error) { return false, nil }

// ownSchemaName leaves out all that a statement's placeholders could be mistaken for.
var ownSchemaName = regexp.MustCompile(`^[\w-]{1,63}$`)

// WithOwnSchema returns settings that keep the spillway_* tables in a schema. Its error is said of the name.
func (s Settings) WithOwnSchema(name string) (Settings, error) {
	abilities := s.Abilities()
	switch {
	case abilities.IsFile:
		return s, fmt.Errorf("needs a server, since %s has no schemas", abilities.Title)
	case !ownSchemaName.MatchString(name):
		return s, errors.New("must be 1 to 63 of the characters a-z, A-Z, 0-9, _ and -")
	case abilities.SystemSchemas != nil && abilities.SystemSchemas.MatchString(name):
		return s, errors.New("is one of the server's own schemas; choose another name")
	case strings.EqualFold(name, s.DefaultSchema()):
		return s, errors.New("is where the sink's own tables go; choose another name")
	}
	s.OwnSchema = name
	return s, nil
}

// OwnPlace says where the spillway_* tables are, without the password.
func (s Settings) OwnPlace() string {
	if s.OwnSchema == "" {
		return s.String()
	}
	return "schema " + s.OwnSchema + " of " + s.String()
}
