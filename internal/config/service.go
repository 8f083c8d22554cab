package config

import (
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/redisdb"
	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/row"
)

// serviceBlocks are the blocks in which a transform names a server of its own.
var serviceBlocks = []string{"jdbc", "redis"}

// ReadTable reads a transform's block that has a sink's connection keys and a table. The keys of own, a
// pointer to a struct, may be there too.
func ReadTable(block *hocon.Node, own any) (database db.Settings, table row.TableName, warnings []*hocon.Error, err error) {
	var options struct {
		connectionOptions
		Table string `key:"table" required:"true"`
	}
	l := &loader{job: &Job{}}
	if !l.decodeAll(block, &options, own) {
		return database, table, nil, l.err()
	}
	parts := splitQualified(options.Table)
	qualifier := ""
	if len(parts) == 2 {
		qualifier = parts[0]
	}
	database, ok := l.database(block, options.connectionOptions)
	if ok && l.settle(block, &database, options.Database, options.Schema, qualifier) {
		table, err = database.Qualify(parts, options.Database, options.Schema)
		if err != nil {
			l.fail(nameMistake(at(block, "table"), err))
		}
	}
	return database, table, l.warnings, l.err()
}

// ReadRedis reads a transform's block that has a url, the keys of budget.redis, and those of own.
func ReadRedis(block *hocon.Node, own any) (*redisdb.Settings, error) {
	var options struct {
		redisOptions
		URL secret.Text `key:"url" required:"true" help:"such as \"redis://localhost:6379/0\""`
	}
	l := &loader{job: &Job{}}
	if !l.decodeAll(block, &options, own) {
		return nil, l.err()
	}
	settings := l.redisWith(l.redisURL(at(block, "url"), options.URL.Reveal()), options.redisOptions, block)
	return settings, l.err()
}

// decodeAll fails for an unknown key.
func (l *loader) decodeAll(block *hocon.Node, structs ...any) bool {
	unknown, err := hocon.DecodeAll(block, structs...)
	l.fail(unknown...)
	if err != nil {
		l.fail(mistakesIn(err, block)...)
	}
	return len(l.mistakes) == 0
}

func (l *loader) err() error {
	if len(l.mistakes) == 0 {
		return nil
	}
	return hocon.Errors(l.mistakes)
}
