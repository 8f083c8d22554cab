package sqlite

import (
	"path/filepath"
	"strings"

	"github.com/spillway/spillway/internal/db/jdbc"
	"github.com/spillway/spillway/internal/hocon"

	"github.com/spillway/spillway/internal/db"
)

// ParseURL implements jdbc.Driver.
func (d Driver) ParseURL(u *jdbc.URL) db.Settings {
	file, query, _ := strings.Cut(u.Rest[1:], "?")
	if path, isURI := strings.CutPrefix(file, "file:"); isURI {
		file = hocon.Unescape(path)
	}
	inMemory := file == "" || strings.HasPrefix(file, ":")
	for _, p := range u.Parameters(query) {
		switch p.Key() {
		case "mode", "vfs":
			inMemory = inMemory || strings.HasPrefix(p.Value, "mem")
			if p.Value == "ro" {
				u.Fail(p.Errorf("makes the database read-only").Suggest("remove it"))
			}
		case "password", "key", "hexkey", "cipher":
			u.Fail(hocon.NotSupported(p.Node, "an encrypted SQLite file"))
		case "journal_mode", "synchronous", "busy_timeout", "cache", "cache_size", "shared_cache", "transaction_mode":
		default:
			u.Warn(p.Node.Errorf("%s is ignored", p.UnknownSubject()))
		}
	}
	if inMemory {
		u.Fail(
			u.Node.Errorf("a database in memory would lose its rows and positions").
				Suggest("name a file, as in jdbc:sqlite:shop.db"),
		)
		return db.Settings{}
	}
	path, err := filepath.Abs(file)
	if err != nil {
		u.Fail(u.Node.Errorf("the working directory cannot be found: %v", err).Suggest("give the file's whole path"))
	}
	return db.Settings{Driver: d, Name: path}
}
