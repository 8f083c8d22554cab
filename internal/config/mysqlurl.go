package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/db/mysql"
	"github.com/spillway/spillway/internal/expr/timezone"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/secret"
)

// mysqlDatabase reads what follows jdbc:mysql or jdbc:mariadb.
func (l *loader) mysqlDatabase(node *hocon.Node, mariadb bool, rest string, properties []parameter) db.Settings {
	database, parameters, ok := l.serverURL(node, db.MySQL, rest)
	if ok {
		database.Driver = mysql.Driver{}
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
		servicePrincipalName queryInterceptors statementInterceptors propertiesTransform`)
)

func (l *loader) applyMySQLParameters(database *db.Settings, mariadb bool, parameters []parameter) {
	security := tlsParameters{}
	for _, p := range parameters {
		switch p.key() {
		case "user":
			database.User = p.value
		case "password":
			database.Password = secret.Text(p.value)
		case "connecttimeout":
			database.ConnectTimeout = l.duration(p, time.Millisecond, "milliseconds")
		case "sockettimeout":
			database.SocketTimeout = l.duration(p, time.Millisecond, "milliseconds")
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
				l.otherParameter(p, harmlessParameters, refusedParameters, slices.Concat(honouredParameters, tlsParameterNames))
			}
		}
	}
	l.applyTLS(database, mariadb, security)
}

// compareZone warns of a zone that a user may expect to shift the times that are stored.
func (l *loader) compareZone(p parameter) {
	// A + that has been through a form's encoding is a space.
	named, err := timezone.Parse(strings.ReplaceAll(p.value, " ", "+"))
	if err == nil && (sameClock(named, time.UTC) || sameClock(named, cmp.Or(l.job.Coercer.Zone, time.UTC))) {
		return
	}
	warning := p.errorf("is ignored, and env.job.time_zone decides").Suggest("set job.time_zone to the zone of the table's times")
	if err == nil {
		warning = warning.Suggest("set job.time_zone = %q to store times in that zone", named)
	}
	l.warn(warning)
}
