package config

import (
	"path/filepath"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/db/sqlite"
	"github.com/spillway/spillway/internal/hocon"
)

// sqliteDatabase reads what follows jdbc:sqlite:.
func (l *loader) sqliteDatabase(node *hocon.Node, rest string, properties []parameter) db.Settings {
	file, query, _ := strings.Cut(rest, "?")
	if path, isURI := strings.CutPrefix(file, "file:"); isURI {
		file = unescape(path)
	}
	inMemory := file == "" || strings.HasPrefix(file, ":")
	for _, p := range append(queryParameters(node, query), properties...) {
		switch p.key() {
		case "mode", "vfs":
			inMemory = inMemory || strings.HasPrefix(p.value, "mem")
			if p.value == "ro" {
				l.fail(p.errorf("makes the database read-only").Suggest("remove it"))
			}
		case "password", "key", "hexkey", "cipher":
			l.fail(notSupported(p.node, "an encrypted SQLite file"))
		case "journal_mode", "synchronous", "busy_timeout", "cache", "cache_size", "shared_cache", "transaction_mode":
		default:
			l.warn(p.node.Errorf("%s is ignored", p.unknownSubject()))
		}
	}
	if inMemory {
		l.fail(node.Errorf("a database in memory would lose its rows and positions").Suggest("name a file, as in jdbc:sqlite:shop.db"))
		return db.Settings{}
	}
	path, err := filepath.Abs(file)
	if err != nil {
		l.fail(node.Errorf("the working directory cannot be found: %v", err).Suggest("give the file's whole path"))
	}
	return db.Settings{Driver: sqlite.Driver{}, Engine: db.SQLite, Name: path}
}
