// Package jdbc has what the drivers share in reading JDBC URLs: hosts, parameters and TLS.
package jdbc

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/secret"

	"github.com/spillway/spillway/internal/db"
)

// Driver is a db.Driver that reads its own URLs.
type Driver interface {
	db.Driver
	// Schemes are the words, in lower case, that may follow "jdbc:".
	Schemes() []string
	// DefaultPort is zero for a database that is a file.
	DefaultPort() int
	// ParseURL translates a URL, and reports its mistakes to it. The Driver in the result holds the settings that
	// only this database has. No message may quote a part of the URL that could be a password.
	ParseURL(u *URL) db.Settings
	// ChooseDatabase returns the database to connect to, from the one in the URL, a block's options database and
	// schema, and what precedes the table in its name. Any may be empty. It is false if they contradict each other.
	ChooseDatabase(inURL, database, schema, qualifier string) (string, bool)
}

// URL is a JDBC URL that is being read, with the report that takes its mistakes.
type URL struct {
	*hocon.Report
	// Node is the option that holds the URL.
	Node *hocon.Node
	// Scheme follows "jdbc:", and is in lower case. Rest follows that, and begins with a colon or a plus.
	Scheme, Rest string
	// Properties are further parameters, which win over those in the URL.
	Properties []Parameter
	// Zone is the job's time zone, or nil for UTC.
	Zone *time.Location
}

// ReadProperties reads a properties block, which may be nil.
func (u *URL) ReadProperties(block *hocon.Node) {
	if block != nil && block.Kind != hocon.Object {
		u.Fail(block.Errorf("must be a block").Suggest("write properties { name = value }"))
	}
	for name, node := range block.Leaves() {
		if !node.IsScalar() {
			u.Fail(node.Errorf("must be a single value, not a list"))
		}
		u.Properties = append(u.Properties, Parameter{Name: name, Value: node.Text, Node: node})
	}
}

// Parameters returns those of a query string, followed by the Properties.
func (u *URL) Parameters(query string) []Parameter {
	return append(queryParameters(u.Node, query), u.Properties...)
}

// Server reads the rest of a URL of the form ://[user:password@]host[:port][,host...]/database[?parameters]. The
// caller sets the Driver.
func (u *URL) Server(driver Driver) (db.Settings, []Parameter, bool) {
	node := u.Node
	port := driver.DefaultPort()
	rest, hostsAreEqual, ok := cutHostMode(u.Rest)
	if !ok {
		if strings.Contains(rest, "://") {
			u.Fail(hocon.NotSupported(node, "this kind of URL").
				Suggest("list the hosts, as jdbc:%s://a:%d,b:%[2]d/database", driver.Name(), port))
		} else {
			u.Fail(node.Errorf("needs :// before the host").Suggest("write jdbc:%s://host:%d/database", driver.Name(), port))
		}
		return db.Settings{}, nil, false
	}
	rest, query, _ := strings.Cut(rest, "?")
	host, name, _ := strings.Cut(rest, "/")
	database := db.Settings{Name: hocon.Unescape(strings.TrimSuffix(name, "/")), HostsAreEqual: hostsAreEqual}
	if end := strings.LastIndex(host, "@"); end >= 0 {
		user, password, _ := strings.Cut(host[:end], ":")
		database.User = hocon.Unescape(user)
		database.Password = secret.Text(hocon.Unescape(password))
		host = host[end+1:]
	}
	if host == "" || host[0] == ':' {
		host = "localhost" + host
	}
	parameters := queryParameters(node, query)
	// An @ out of place means that a / or ? in the password has ended the host early.
	splitPassword := strings.Contains(name, "@") ||
		slices.ContainsFunc(parameters, func(p Parameter) bool { return strings.Contains(p.Name, "@") })
	// Any value but a password may be printed, so none may have swallowed one.
	runTogether := slices.ContainsFunc(parameters, func(p Parameter) bool {
		return p.Key() == "user" && strings.Contains(p.Value, "=") ||
			p.Key() != "password" && swallowedPassword.MatchString(p.Value)
	})

	database.Address, ok = readHosts(host, port)
	switch {
	case !ok || splitPassword:
		u.Fail(
			node.Errorf(
				"has no valid host and port",
			).Suggest(
				"write //host:%d, //[::1]:%[1]d or //a:%[1]d,b:%[1]d; %s",
				port,
				escapePassword,
			),
		)
	case strings.ContainsAny(strings.TrimSuffix(name, "/"), "=&;/#"):
		u.Fail(
			node.Errorf("has symbols in the database's name").Suggest("write its parameters as /database?name=value&name=value"),
		)
	case runTogether:
		u.Fail(node.Errorf("has parameters that are not separated correctly").
			Suggest("join them with &, as in ?name=value&name=value"))
	default:
		parameters = u.readIAM(&database, append(parameters, u.Properties...))
		return database, parameters, true
	}
	return db.Settings{}, nil, false
}

var (
	swallowedPassword = regexp.MustCompile(`(?i)(password|passwd|pwd)\s*=`)
	aboutSecurity     = regexp.MustCompile(`ssl|tls|cert|keystore|truststore|cipher|gssenc`)
)
