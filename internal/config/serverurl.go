package config

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/secret"
)

var defaultPorts = map[db.Engine]int{db.MySQL: 3306, db.Postgres: 5432}

// serverURL reads ://[user:password@]host[:port]/database[?parameters].
func (l *loader) serverURL(node *hocon.Node, engine db.Engine, rest string) (db.Settings, []parameter, bool) {
	port := defaultPorts[engine]
	oneHost := fmt.Sprintf("name one host, or a proxy in front of them, as //host:%d/database", port)
	rest, ok := strings.CutPrefix(rest, "://")
	if !ok {
		if strings.Contains(rest, "://") {
			l.fail(notSupported(node, "a URL for failover or load balancing").Suggest("%s", oneHost))
		} else {
			l.fail(node.Errorf("needs :// before the host").Suggest("write jdbc:%s://host:%d/database", engine, port))
		}
		return db.Settings{}, nil, false
	}
	rest, query, _ := strings.Cut(rest, "?")
	host, name, _ := strings.Cut(rest, "/")
	database := db.Settings{Engine: engine, Name: unescape(strings.TrimSuffix(name, "/"))}
	if end := strings.LastIndex(host, "@"); end >= 0 {
		user, password, _ := strings.Cut(host[:end], ":")
		database.User = unescape(user)
		database.Password = secret.Text(unescape(password))
		host = host[end+1:]
	}
	if host == "" || host[0] == ':' {
		host = "localhost" + host
	}
	parameters := queryParameters(node, query)
	// An @ out of place means that a / or ? in the password has ended the host early.
	splitPassword := strings.Contains(name, "@") ||
		slices.ContainsFunc(parameters, func(p parameter) bool { return strings.Contains(p.name, "@") })
	// Any value but a password may be printed, so none may have swallowed one.
	runTogether := slices.ContainsFunc(parameters, func(p parameter) bool {
		return p.key() == "user" && strings.Contains(p.value, "=") || p.key() != "password" && swallowedPassword.MatchString(p.value)
	})

	database.Address, ok = hostAndPort(host, port)
	switch {
	case strings.ContainsAny(host, ",("):
		l.fail(notSupported(node, "a URL with a list of hosts").Suggest("%s", oneHost))
	case !ok || splitPassword:
		l.fail(node.Errorf("has no valid host and port").Suggest("write //host:%d or //[::1]:%[1]d; %s", port, escapePassword))
	case strings.ContainsAny(strings.TrimSuffix(name, "/"), "=&;/#"):
		l.fail(node.Errorf("has symbols in the database's name").Suggest("write its parameters as /database?name=value&name=value"))
	case runTogether:
		l.fail(node.Errorf("has parameters that run together").Suggest("join them with &, as in ?name=value&name=value"))
	default:
		return database, parameters, true
	}
	return db.Settings{}, nil, false
}

var (
	swallowedPassword = regexp.MustCompile(`(?i)(password|passwd|pwd)\s*=`)
	aboutSecurity     = regexp.MustCompile(`ssl|tls|cert|keystore|truststore|cipher|gssenc`)
)

// otherParameter deals with one that is not among the honoured.
func (l *loader) otherParameter(p parameter, harmless, refused, honoured []string) {
	if _, ok := hocon.Choose(p.name, harmless); ok {
		return
	}
	if _, ok := hocon.Choose(p.name, refused); ok {
		l.fail(notSupported(p.node, p.subject()).Suggest("remove it"))
		return
	}
	message := p.node.Errorf("%s is unknown", p.unknownSubject())
	if p.afterPassword {
		message.Suggestion = escapePassword
	}
	message = message.SuggestNearest(p.name, slices.Concat(honoured, harmless))
	if aboutSecurity.MatchString(p.key()) {
		message.Message += ", and a security setting is never ignored"
		l.fail(message)
		return
	}
	message.Message += " and ignored"
	l.warn(message)
}

func (l *loader) duration(p parameter, unit time.Duration, units string) time.Duration {
	count, err := strconv.ParseUint(p.value, 10, 31)
	if err != nil {
		l.fail(p.errorf("must be a number of %s", units))
	}
	return time.Duration(count) * unit
}
