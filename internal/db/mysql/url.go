package mysql

import (
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db/jdbc"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/secret"

	"github.com/spillway/spillway/internal/db"
)

// ParseURL implements jdbc.Driver, for the URLs of Connector/J and of MariaDB's driver.
func (d Driver) ParseURL(u *jdbc.URL) db.Settings {
	database, parameters, ok := u.Server(d)
	if !ok {
		return database
	}
	security := d.applyParameters(u, &database, parameters)
	d.applyTLS(u, &database, security)
	database.Driver = d
	return database
}

// The parameters of Connector/J and of MariaDB's driver, apart from those of TLS.
var (
	honouredParameters = strings.Fields(`user password connectTimeout socketTimeout allowLoadLocalInfile
		allowLocalInfile allowMultiQueries serverTimezone connectionTimeZone timezone createDatabaseIfNotExist`)

	// harmlessParameters tune the Java driver, or ask for what every connection of Spillway's has.
	harmlessParameters = strings.Fields(`useUnicode characterEncoding characterSetResults connectionCollation
		passwordCharacterEncoding rewriteBatchedStatements useBulkStmts useBulkStmtsForInserts useBatchMultiSend
		autoReconnect autoReconnectForPools failOverReadOnly maxReconnects initialTimeout retriesAllDown
		secondsBeforeRetrySource secondsBeforeRetryMaster queriesBeforeRetrySource queriesBeforeRetryMaster
		ha.loadBalanceStrategy loadBalanceStrategy loadBalanceBlocklistTimeout loadBalanceBlacklistTimeout
		allowSourceDownConnections allowReplicaDownConnections readFromSourceWhenNoReplicas galeraAllowedState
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
		disabledAuthenticationPlugins restrictedAuth password1 password2 password3
		servicePrincipalName queryInterceptors statementInterceptors propertiesTransform`)
)

// applyParameters leaves those about TLS to its caller.
func (d *Driver) applyParameters(u *jdbc.URL, database *db.Settings, parameters []jdbc.Parameter) jdbc.Parameters {
	security := jdbc.Parameters{}
	for _, p := range parameters {
		switch p.Key() {
		case "user":
			database.User = p.Value
		case "password":
			database.Password = secret.Text(p.Value)
		case "connecttimeout":
			database.ConnectTimeout = u.Duration(p, time.Millisecond, "milliseconds")
		case "sockettimeout":
			database.SocketTimeout = u.Duration(p, time.Millisecond, "milliseconds")
		case "allowloadlocalinfile", "allowlocalinfile":
			d.NoLocalInfile = !u.Bool(p)
		case "allowmultiqueries":
			d.NoMultiQueries = !u.Bool(p)
		case "servertimezone", "connectiontimezone", "timezone":
			u.CompareZone(p)
		case "createdatabaseifnotexist":
			if u.Bool(p) {
				u.Warn(p.Errorf("is ignored").Suggest("create the database and the table first"))
			}
		default:
			if name, ok := hocon.Choose(p.Name, tlsParameterNames); ok {
				security[name] = p
			} else {
				u.Other(p, harmlessParameters, refusedParameters, slices.Concat(honouredParameters, tlsParameterNames))
			}
		}
	}
	return security
}
