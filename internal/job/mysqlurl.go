package job

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/hocon"
)

// mysqlDatabase reads what follows jdbc:mysql or jdbc:mariadb.
func (l *loader) mysqlDatabase(node *hocon.Node, mariadb bool, rest string, properties []parameter) Database {
	const oneHost = "name one host, or a proxy in front of them, as //host:3306/database"
	rest, ok := strings.CutPrefix(rest, "://")
	if !ok {
		if strings.Contains(rest, "://") {
			l.fail(notSupported(node, "a URL for failover or load balancing").Suggest(oneHost))
		} else {
			l.fail(node.Errorf("needs :// before the host").Suggest("write jdbc:mysql://host:3306/database"))
		}
		return Database{}
	}
	rest, query, _ := strings.Cut(rest, "?")
	host, name, _ := strings.Cut(rest, "/")
	database := Database{Engine: MySQL, Name: unescape(strings.TrimSuffix(name, "/"))}
	if end := strings.LastIndex(host, "@"); end >= 0 {
		user, password, _ := strings.Cut(host[:end], ":")
		database.User, database.Password, host = unescape(user), Secret(unescape(password)), host[end+1:]
	}
	if host == "" || host[0] == ':' {
		host = "localhost" + host
	}
	parameters := queryParameters(node, query)
	// An @ out of place means that a / or ? in the password has ended the host early.
	splitPassword := strings.Contains(name, "@") ||
		slices.ContainsFunc(parameters, func(p parameter) bool { return strings.Contains(p.name, "@") })

	database.Address, ok = hostAndPort(host, 3306)
	switch {
	case strings.ContainsAny(host, ",("):
		l.fail(notSupported(node, "a URL with a list of hosts").Suggest(oneHost))
	case !ok || splitPassword:
		l.fail(node.Errorf("has no valid host and port").Suggest("write //host:3306 or //[::1]:3306; %s", escapePassword))
	case strings.ContainsAny(strings.TrimSuffix(name, "/"), "=&;/#"):
		l.fail(node.Errorf("has symbols in the database's name").Suggest("write its parameters as /database?name=value&name=value"))
	default:
		l.applyMySQLParameters(&database, mariadb, append(parameters, properties...))
	}
	return database
}

// The parameters of Connector/J and of MariaDB's driver, apart from those of TLS.
var (
	honouredParameters = strings.Fields(`user password connectTimeout socketTimeout allowLoadLocalInfile
		allowLocalInfile serverTimezone connectionTimeZone timezone createDatabaseIfNotExist`)

	// harmlessParameters tune the Java driver, or ask for what every connection of Spillway's has.
	harmlessParameters = strings.Fields(`useUnicode characterEncoding characterSetResults connectionCollation
		passwordCharacterEncoding rewriteBatchedStatements useBulkStmts useBulkStmtsForInserts useBatchMultiSend
		allowMultiQueries autoReconnect autoReconnectForPools failOverReadOnly maxReconnects initialTimeout
		cachePrepStmts prepStmtCacheSize prepStmtCacheSqlLimit useServerPrepStmts cacheCallableStmts
		cacheResultSetMetadata cacheServerConfiguration useLocalSessionState useLocalTransactionState
		elideSetAutoCommits maintainTimeStats alwaysSendSetIsolation useCursorFetch defaultFetchSize
		zeroDateTimeBehavior tinyInt1isBit transformedBitIsBoolean yearIsDateType noDatetimeStringSync
		jdbcCompliantTruncation sendFractionalSeconds useLegacyDatetimeCode useJDBCCompliantTimezoneShift
		useTimezone preserveInstants forceConnectionTimeZoneToSession nullCatalogMeansCurrent
		nullDatabaseMeansCurrent nullNamePatternMatchesAll useInformationSchema useOldAliasMetadataBehavior
		useMysqlMetadata databaseTerm useAffectedRows useCompression tcpKeepAlive tcpNoDelay tcpRcvBuf tcpSndBuf
		maxAllowedPacket netTimeoutForStreamingResults interactiveClient connectionAttributes autocommit
		transactionIsolation autoDeserialize allowUrlInLocalInfile allowLoadLocalInfileInPath permitMysqlScheme
		profileSQL logger logSlowQueries dumpQueriesOnException useConfigs pool maxPoolSize minPoolSize`)

	// refusedParameters would change what is written, where it goes or how the user is authenticated.
	refusedParameters = strings.Fields(`sessionVariables initSql socketFactory socksProxyHost socksProxyPort
		localSocket pipe namedPipePath dnsSrv authenticationPlugins defaultAuthenticationPlugin
		disabledAuthenticationPlugins restrictedAuth credentialType password1 password2 password3
		serverRSAPublicKeyFile servicePrincipalName queryInterceptors statementInterceptors propertiesTransform`)

	aboutSecurity = regexp.MustCompile(`ssl|tls|cert|keystore|truststore|cipher`)
)

func (l *loader) applyMySQLParameters(database *Database, mariadb bool, parameters []parameter) {
	security := tlsParameters{}
	for _, p := range parameters {
		switch p.key() {
		case "user":
			database.User = p.value
		case "password":
			database.Password = Secret(p.value)
		case "connecttimeout":
			database.ConnectTimeout = l.milliseconds(p)
		case "sockettimeout":
			database.SocketTimeout = l.milliseconds(p)
		case "allowloadlocalinfile", "allowlocalinfile":
			database.NoLocalInfile = !l.boolean(p)
		case "servertimezone", "connectiontimezone", "timezone":
			l.compareZone(p)
		case "createdatabaseifnotexist":
			if l.boolean(p) {
				l.warn(p.errorf("is ignored").Suggest("create the database and the table first"))
			}
		default:
			if !security.take(p) {
				l.otherParameter(p)
			}
		}
	}
	l.applyTLS(database, mariadb, security)
}

func (l *loader) otherParameter(p parameter) {
	if _, harmless := hocon.Choose(p.name, harmlessParameters); harmless {
		return
	}
	if _, refused := hocon.Choose(p.name, refusedParameters); refused {
		l.fail(notSupported(p.node, p.subject()).Suggest("remove it"))
		return
	}
	message := p.node.Errorf("%s is unknown", p.unknownSubject())
	if p.afterPassword {
		message.Suggestion = escapePassword
	}
	message = message.SuggestNearest(p.name, slices.Concat(honouredParameters, tlsParameterNames, harmlessParameters))
	if aboutSecurity.MatchString(p.key()) {
		message.Message += ", and a security setting is never ignored"
		l.fail(message)
		return
	}
	message.Message += " and ignored"
	l.warn(message)
}

func (l *loader) milliseconds(p parameter) time.Duration {
	count, err := strconv.ParseUint(p.value, 10, 31)
	if err != nil {
		l.fail(p.errorf("must be a number of milliseconds"))
	}
	return time.Duration(count) * time.Millisecond
}

// compareZone warns of a zone that a user may expect to shift the times that are stored.
func (l *loader) compareZone(p parameter) {
	// A + that has been through a form's encoding is a space.
	named, err := parseZone(strings.ReplaceAll(p.value, " ", "+"))
	if err == nil && (sameClock(named, time.UTC) || sameClock(named, cmp.Or(l.job.Coercer.Zone, time.UTC))) {
		return
	}
	warning := p.errorf("is ignored, and env.job.time_zone decides").Suggest("set job.time_zone to the zone of the table's times")
	if err == nil {
		warning = warning.Suggest("set job.time_zone = %q to store times in that zone", named)
	}
	l.warn(warning)
}
