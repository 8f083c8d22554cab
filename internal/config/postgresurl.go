package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/db/postgres"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/secret"
)

// These values of sslrootcert and of sslfactory ask for the system's authorities.
const (
	systemAuthorities = "system"
	javaSSLFactory    = "org.postgresql.ssl.DefaultJavaSSLFactory"
)

// The parameters of pgJDBC that are not honoured.
var (
	harmlessPostgresParameters = strings.Fields(`ApplicationName reWriteBatchedInserts stringtype prepareThreshold preferQueryMode
		preparedStatementCacheQueries preparedStatementCacheSizeMiB binaryTransfer defaultRowFetchSize tcpKeepAlive tcpNoDelay
		loginTimeout cancelSignalTimeout sslResponseTimeout loggerLevel loggerFile logServerErrorDetail logUnclosedConnections
		assumeMinServerVersion autosave cleanupSavepoints charSet characterEncoding useUnicode unknownLength sendBufferSize
		receiveBufferSize targetServerType loadBalanceHosts hostRecheckSeconds escapeSyntaxCallMode rewriteBatchedStatements`)

	refusedPostgresParameters = strings.Fields(`socketFactory socketFactoryArg sslfactoryarg sslpasswordcallback
		sslhostnameverifier authenticationPluginClassName jaasApplicationName kerberosServerName gsslib service replication`)

	postgresTLSModes = map[string]tlsMode{
		"disable": tlsDisabled, "allow": tlsPreferred, "prefer": tlsPreferred, "require": tlsRequired,
		"verify-ca": tlsVerifyCA, "verify-full": tlsVerifyIdentity,
	}
)

// postgresDatabase reads what follows jdbc:postgresql.
func (l *loader) postgresDatabase(node *hocon.Node, rest string, properties []parameter) db.Settings {
	if !strings.HasPrefix(rest, "://") {
		rest = ":///" + rest[1:] // jdbc:postgresql:shop
	}
	database, parameters, ok := l.serverURL(node, db.Postgres, rest)
	if !ok {
		return database
	}
	database.Driver = postgres.Driver{}
	security := tlsParameters{}
	for _, p := range append(parameters, properties...) {
		switch p.key() {
		case "user":
			database.User = p.value
		case "password":
			database.Password = secret.Text(p.value)
		case "currentschema":
			database.SearchPath = p.value
		case "options":
			database.Options = strings.ReplaceAll(p.value, "+", " ")
		case "connecttimeout":
			database.ConnectTimeout = l.duration(p, time.Second, "seconds")
		case "sockettimeout":
			// Every attempt has a deadline of its own.
		case "usessl": // MySQL's, and often pasted along
			if l.boolean(p) {
				l.fail(p.errorf("is MySQL's").Suggest("use sslmode=require or verify-full"))
			}
		case "timezone", "servertimezone":
			l.compareZone(p)
		case "ssl", "sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword", "sslfactory", "channelbinding", "channel_binding":
			security[strings.ReplaceAll(p.key(), "_", "")] = p
		default:
			l.otherParameter(p, harmlessPostgresParameters, refusedPostgresParameters,
				strings.Fields("user password currentSchema options connectTimeout ssl sslmode sslrootcert sslcert sslkey sslpassword"))
		}
	}
	l.applyPostgresTLS(&database, security)
	return database
}

func (l *loader) applyPostgresTLS(database *db.Settings, given tlsParameters) {
	mode := tlsPreferred
	if p, ok := given["ssl"]; ok && l.boolean(p) {
		mode = tlsVerifyIdentity
	}
	if given["sslrootcert"].value == systemAuthorities { // as in libpq
		mode = tlsVerifyIdentity
	}
	if p, ok := given["sslfactory"]; ok && strings.HasSuffix(p.value, ".NonValidatingFactory") {
		mode = min(mode, tlsRequired)
	} else if ok && !slices.Contains([]string{javaSSLFactory, "org.postgresql.ssl.LibPQFactory"}, p.value) {
		l.fail(notSupported(p.node, p.subject()).Suggest("use sslmode and sslrootcert"))
	}
	if p, ok := given["sslmode"]; ok {
		mode, ok = postgresTLSModes[strings.ToLower(p.value)]
		if !ok {
			l.fail(p.errorf("must be one of disable, allow, prefer, require, verify-ca, verify-full"))
		}
	}
	if p, ok := given["channelbinding"]; ok {
		database.ChannelBinding, ok = hocon.Choose(p.value, []string{"disable", "prefer", "require"})
		if !ok {
			l.fail(p.errorf("must be one of disable, prefer, require"))
		}
	}
	if mode == tlsDisabled {
		return
	}
	if _, hasAuthority := given["sslrootcert"]; hasAuthority && mode == tlsRequired { // as in libpq
		mode = tlsVerifyCA
	}
	authorities := postgresAuthorities(given, mode)
	switch {
	case authorities == nil && mode == tlsVerifyCA:
		l.fail(given.first("sslmode", "sslrootcert").errorf(trustsAnyone).
			Suggest("name the server's own authority with sslrootcert, or use sslmode=verify-full"))
	case authorities != nil && mode < tlsVerifyCA:
		l.warn(authorities[0].errorf("is ignored, because the server is not verified").Suggest("use sslmode=verify-full"))
	}
	l.secure(database, mode, authorities, "")
	database.TLS.Certificates = l.identity(given.stores("sslcert", "sslkey"), "", given["sslpassword"].value)
}

// postgresAuthorities returns nil for the system's. Like pgJDBC, it prefers the root certificate in the home folder to those.
func postgresAuthorities(given tlsParameters, mode tlsMode) []storeSetting {
	if given["sslrootcert"].value == systemAuthorities {
		return nil
	}
	named := given.stores("sslrootcert")
	if named != nil || mode < tlsVerifyCA || given["sslfactory"].value == javaSSLFactory {
		return named
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	path := filepath.Join(home, ".postgresql", "root.crt")
	if _, err := os.Stat(path); err != nil {
		return nil
	}
	node := given.first("sslmode", "ssl", "sslrootcert").node
	errorf := func(format string, args ...any) *hocon.Error {
		return node.Errorf("the default sslrootcert, ~/.postgresql/root.crt, %s", fmt.Sprintf(format, args...))
	}
	return []storeSetting{{value: path, errorf: errorf}}
}
