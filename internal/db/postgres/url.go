package postgres

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/certs"
	"github.com/spillway/spillway/internal/db/jdbc"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/secret"

	"github.com/spillway/spillway/internal/db"
)

// These values of sslrootcert and of sslfactory ask for the system's authorities.
const (
	systemAuthorities = "system"
	javaSSLFactory    = "org.postgresql.ssl.DefaultJavaSSLFactory"
)

// The parameters of pgJDBC that are not honoured.
var (
	harmlessParameters = strings.Fields(`ApplicationName reWriteBatchedInserts stringtype prepareThreshold preferQueryMode
		preparedStatementCacheQueries preparedStatementCacheSizeMiB binaryTransfer defaultRowFetchSize tcpKeepAlive tcpNoDelay
		loginTimeout cancelSignalTimeout sslResponseTimeout loggerLevel loggerFile logServerErrorDetail logUnclosedConnections
		assumeMinServerVersion autosave cleanupSavepoints charSet characterEncoding useUnicode unknownLength sendBufferSize
		receiveBufferSize targetServerType loadBalanceHosts hostRecheckSeconds escapeSyntaxCallMode rewriteBatchedStatements`)

	refusedParameters = strings.Fields(`socketFactory socketFactoryArg sslfactoryarg sslpasswordcallback
		sslhostnameverifier authenticationPluginClassName jaasApplicationName kerberosServerName gsslib service replication`)

	tlsModes = map[string]jdbc.TLSMode{
		"disable": jdbc.TLSDisabled, "allow": jdbc.TLSPreferred, "prefer": jdbc.TLSPreferred, "require": jdbc.TLSRequired,
		"verify-ca": jdbc.TLSVerifyCA, "verify-full": jdbc.TLSVerifyIdentity,
	}
)

// ParseURL implements jdbc.Driver, for the URLs of pgJDBC.
func (d Driver) ParseURL(u *jdbc.URL) db.Settings {
	if !strings.HasPrefix(u.Rest, "://") {
		u.Rest = ":///" + u.Rest[1:] // jdbc:postgresql:shop
	}
	database, parameters, ok := u.Server(d)
	if !ok {
		return database
	}
	security := jdbc.Parameters{}
	for _, p := range parameters {
		switch p.Key() {
		case "user":
			database.User = p.Value
		case "password":
			database.Password = secret.Text(p.Value)
		case "currentschema":
			d.SearchPath = p.Value
		case "options":
			d.Options = strings.ReplaceAll(p.Value, "+", " ")
		case "connecttimeout":
			database.ConnectTimeout = u.Duration(p, time.Second, "seconds")
		case "sockettimeout":
			// Every attempt has a deadline of its own.
		case "usessl": // MySQL's, and often pasted along
			if u.Bool(p) {
				u.Fail(p.Errorf("is MySQL's").Suggest("use sslmode=require or verify-full"))
			}
		case "timezone", "servertimezone":
			u.CompareZone(p)
		case "ssl",
			"sslmode",
			"sslrootcert",
			"sslcert",
			"sslkey",
			"sslpassword",
			"sslfactory",
			"channelbinding",
			"channel_binding":
			security[strings.ReplaceAll(p.Key(), "_", "")] = p
		default:
			u.Other(
				p,
				harmlessParameters,
				refusedParameters,
				strings.Fields(
					"user password currentSchema options connectTimeout ssl sslmode sslrootcert sslcert sslkey sslpassword",
				),
			)
		}
	}
	d.applyTLS(u, &database, security)
	database.Driver = d
	return database
}

func (d *Driver) applyTLS(u *jdbc.URL, database *db.Settings, given jdbc.Parameters) {
	mode := jdbc.TLSPreferred
	if p, ok := given["ssl"]; ok && u.Bool(p) {
		mode = jdbc.TLSVerifyIdentity
	}
	if given["sslrootcert"].Value == systemAuthorities { // as in libpq
		mode = jdbc.TLSVerifyIdentity
	}
	if p, ok := given["sslfactory"]; ok && strings.HasSuffix(p.Value, ".NonValidatingFactory") {
		mode = min(mode, jdbc.TLSRequired)
	} else if ok && !slices.Contains([]string{javaSSLFactory, "org.postgresql.ssl.LibPQFactory"}, p.Value) {
		u.Fail(hocon.NotSupported(p.Node, p.Subject()).Suggest("use sslmode and sslrootcert"))
	}
	if p, ok := given["sslmode"]; ok {
		mode, ok = tlsModes[strings.ToLower(p.Value)]
		if !ok {
			u.Fail(p.Errorf("must be one of disable, allow, prefer, require, verify-ca, verify-full"))
		}
	}
	if p, ok := given["channelbinding"]; ok {
		d.ChannelBinding, ok = hocon.Choose(p.Value, []string{"disable", "prefer", "require"})
		if !ok {
			u.Fail(p.Errorf("must be one of disable, prefer, require"))
		}
	}
	if mode == jdbc.TLSDisabled {
		return
	}
	if _, hasAuthority := given["sslrootcert"]; hasAuthority && mode == jdbc.TLSRequired { // as in libpq
		mode = jdbc.TLSVerifyCA
	}
	authorities := trustedAuthorities(given, mode)
	switch {
	case authorities == nil && mode == jdbc.TLSVerifyCA:
		u.Fail(given.First("sslmode", "sslrootcert").Errorf(certs.TrustsAnyone).
			Suggest("name the server's own authority with sslrootcert, or use sslmode=verify-full"))
	case authorities != nil && mode < jdbc.TLSVerifyCA:
		u.Warn(authorities[0].Errorf("is ignored, because the server is not verified").Suggest("use sslmode=verify-full"))
	}
	u.Secure(database, mode, authorities, "")
	database.TLS.Certificates = certs.ReadIdentity(u.Report, given.Stores("sslcert", "sslkey"), "",
		given["sslpassword"].Value)
}

// trustedAuthorities returns nil for the system's. Like pgJDBC, it prefers the root certificate in the home folder to
// those.
func trustedAuthorities(given jdbc.Parameters, mode jdbc.TLSMode) []certs.Setting {
	if given["sslrootcert"].Value == systemAuthorities {
		return nil
	}
	named := given.Stores("sslrootcert")
	if named != nil || mode < jdbc.TLSVerifyCA || given["sslfactory"].Value == javaSSLFactory {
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
	node := given.First("sslmode", "ssl", "sslrootcert").Node
	errorf := func(format string, args ...any) *hocon.Error {
		return node.Errorf("the default sslrootcert, ~/.postgresql/root.crt, %s", fmt.Sprintf(format, args...))
	}
	return []certs.Setting{{Value: path, Errorf: errorf}}
}
