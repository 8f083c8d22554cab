package drivers

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db/jdbc"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/secret"

	"github.com/spillway/spillway/internal/db"
)

// Options are the keys of every block that names a database.
type Options struct {
	// `jdbc:mysql://[user:password@]host[:port]/database[?parameters]`. It can also start with `jdbc:mariadb:` or
	// `jdbc:postgresql:`, and can list [several hosts](failover.md). For SQLite, write `jdbc:sqlite:FILE`.
	URL secret.Text `key:"url,base-url" required:"true" help:"such as \"jdbc:mysql://localhost:3306/shop\""`
	// The database user. It wins over a user in `properties` or in the URL.
	User string `key:"username,user"`
	// The user's password. It wins over a password in `properties` or in the URL.
	Password secret.Text `key:"password"`
	// A block of more URL parameters. They win over those in the URL.
	Properties *hocon.Node `key:"properties"`
	// The table's database, if that is not the database in the URL. On PostgreSQL, the two must be the same.
	Database string `key:"database"`
	// The table's schema. It wins over the `db` in `table = db.t`, which in turn wins over `database`.
	Schema string `key:"schema"`
	// With `false`, the job creates tables without any key or index.
	CreateIndex bool `key:"create_index" default:"true"`
	unsupportedConnection

	// No effect: Spillway's own transactions, retries and bulk loads take the place of these.
	Driver *hocon.Node `key:"driver,connection_check_timeout_sec,max_retries,auto_commit"`
	// No effect.
	Transactions *hocon.Node `key:"is_exactly_once,xa_data_source_class_name,max_commit_attempts,transaction_timeout_sec"`
	// No effect.
	Loading *hocon.Node `key:"use_copy_statement,multi_table_sink_replica"`
}

type unsupportedConnection struct {
	Dialect        *hocon.Node `key:"dialect" only:"MySQL,MariaDB,Postgres,PostgreSQL,SQLite"`
	CompatibleMode *hocon.Node `key:"compatible_mode" only:"mysql,postgres"`
}

var jdbcURL = regexp.MustCompile(`(?is)^jdbc:(?:aws-wrapper:)?([a-z0-9]+)([:+].*)$`)

// Read translates a block's JDBC URL. No message quotes any part of it that could be a password.
func (options Options) Read(r *hocon.Report, block *hocon.Node, zone *time.Location) (database db.Settings, ok bool) {
	r.Refuse(options.unsupportedConnection)
	node := hocon.At(block, "url", "base-url")
	url := strings.ReplaceAll(strings.TrimSpace(options.URL.Reveal()), "&amp;", "&")
	if !r.IsFilledIn(node, url) || !r.IsFilledIn(hocon.At(block, "username", "user"), options.User) {
		return db.Settings{}, false
	}
	if hocon.HasVariable(options.Password.Reveal()) {
		r.Warn(
			hocon.At(block, "password").Errorf("seems to have a ${variable} that is not set").Suggest(hocon.HowToSetVariables),
		)
	}
	parts := jdbcURL.FindStringSubmatch(url)
	if parts == nil {
		r.Fail(node.Errorf("is not a JDBC URL").Suggest(forms))
		return db.Settings{}, false
	}
	u := &jdbc.URL{Report: r, Node: node, Scheme: strings.ToLower(parts[1]), Rest: parts[2], Zone: zone}
	filesBefore := len(r.Files())
	ok = r.Succeeds(func() {
		u.ReadProperties(options.Properties)
		driver := forScheme(u.Scheme)
		if driver == nil {
			r.Fail(hocon.NotSupported(node, "this kind of database").Suggest(forms))
			return
		}
		database = driver.ParseURL(u)
	})
	if database.IsSet() && database.Abilities().Privileges {
		database.User = cmp.Or(options.User, database.User)
		database.Password = cmp.Or(options.Password, database.Password)
	}
	ok = ok && r.Succeeds(func() { u.CheckTokens(database) })
	database.Digest = digest(u, database, r.Files()[filesBefore:])
	return database, ok
}

func digest(u *jdbc.URL, database db.Settings, certificates []hocon.File) [sha256.Size]byte {
	parts := []string{u.Scheme, u.Rest, database.User, database.Password.Reveal()}
	for _, property := range u.Properties {
		parts = append(parts, property.Name, property.Value)
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q %v", parts, certificates))
}

// ChooseDatabase gives a connection whose URL names no database the one that the block's other options name.
func ChooseDatabase(
	r *hocon.Report, block *hocon.Node, settings *db.Settings, database, schema, qualifier string,
) bool {
	driver := forScheme(settings.Driver.Name())
	name, agrees := driver.ChooseDatabase(settings.Name, database, schema, qualifier)
	if option := hocon.At(block, "database"); !agrees && !hocon.HasVariable(option.Text) {
		r.Fail(option.Errorf("differs from the database in the URL").
			Suggest("keep one; a schema goes in table, as schema.table"))
		return false
	}
	if name == "" {
		r.Fail(hocon.At(block, "url", "base-url").Errorf("names no database").
			Suggest("add it after the port, as in :%d/shop", driver.DefaultPort()))
		return false
	}
	settings.Name = name
	return true
}
