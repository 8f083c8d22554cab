package config

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/secret"
)

// connectionOptions are those that the sink and the error sink share.
type connectionOptions struct {
	// `jdbc:mysql://[user:password@]host[:port]/database[?parameters]`, the same with `jdbc:mariadb:` or `jdbc:postgresql:`,
	// or `jdbc:sqlite:FILE`.
	URL secret.Text `key:"url,base-url" required:"true" help:"such as \"jdbc:mysql://localhost:3306/shop\""`
	// Wins over `properties` and the URL.
	User string `key:"username,user"`
	// Likewise.
	Password secret.Text `key:"password"`
	// URL parameters; they win over the URL's.
	Properties *hocon.Node `key:"properties"`
	// The table's database, if it is not the URL's. On PostgreSQL it must be the URL's.
	Database string `key:"database"`
	// Wins over the `db` of `db.t`, as that does over `database`.
	Schema string `key:"schema"`
	// False creates a table with no key or index.
	CreateIndex bool `key:"create_index" default:"true"`
	unsupportedConnection

	// No effect: Spillway's own transactions, retries and bulk loads take the place of these.
	Driver *hocon.Node `key:"driver,connection_check_timeout_sec,max_retries,auto_commit"`
	// No effect.
	Transactions *hocon.Node `key:"is_exactly_once,xa_data_source_class_name,max_commit_attempts,transaction_timeout_sec"`
	// No effect.
	Loading *hocon.Node `key:"use_copy_statement,multi_table_sink_replica"`
}

var jdbcURL = regexp.MustCompile(`(?is)^jdbc:([a-z0-9]+)([:+].*)$`)

// database translates a block's JDBC URL. No message quotes any part of it that could be a password.
func (l *loader) database(block *hocon.Node, options connectionOptions) (database db.Settings, ok bool) {
	l.refuse(options.unsupportedConnection)
	node := at(block, "url", "base-url")
	url := strings.ReplaceAll(strings.TrimSpace(options.URL.Reveal()), "&amp;", "&")
	if !l.isFilledIn(node, url) || !l.isFilledIn(at(block, "username", "user"), options.User) {
		return db.Settings{}, false
	}
	if hocon.HasVariable(options.Password.Reveal()) {
		l.warn(at(block, "password").Errorf("seems to have a ${variable} that is not set").Suggest(howToSetVariables))
	}
	const forms = "write jdbc:mysql://host:3306/database, the same with mariadb or postgresql, or jdbc:sqlite:FILE"
	parts := jdbcURL.FindStringSubmatch(url)
	if parts == nil {
		l.fail(node.Errorf("is not a JDBC URL").Suggest(forms))
		return db.Settings{}, false
	}
	ok = l.succeeds(func() {
		properties := l.properties(options.Properties)
		driver := strings.ToLower(parts[1])
		rest := parts[2]
		switch driver {
		case "mysql", "mariadb":
			database = l.mysqlDatabase(node, driver == "mariadb", rest, properties)
		case "sqlite":
			database = l.sqliteDatabase(node, rest[1:], properties)
		case "postgresql", "postgres":
			database = l.postgresDatabase(node, rest, properties)
		default:
			l.fail(notSupported(node, "this kind of database").Suggest(forms))
		}
	})
	if database.Engine != db.SQLite {
		database.User = cmp.Or(options.User, database.User)
		database.Password = cmp.Or(options.Password, database.Password)
	}
	return database, ok
}
