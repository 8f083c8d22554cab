package faults

import (
	"database/sql"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
)

// postgresReplication is streaming replication.
type postgresReplication struct{}

func (postgresReplication) open(address string) (*sql.DB, error) {
	return sql.Open("pgx", "postgres://postgres@"+address+"/postgres?default_query_exec_mode=simple_protocol")
}

func (postgresReplication) lead(n node) { n.await("NOT pg_is_in_recovery()") }

func (postgresReplication) follow(servers *Servers, _, replica node) { servers.Start(replica.name) }

func (postgresReplication) catchUp(primary, replica node) {
	// The message ends a record and flushes it. The log's bare end may be in the middle of one, where no replay stops.
	end := primary.value("SELECT pg_logical_emit_message(false, 'mark', '', true)")
	replica.await("pg_last_wal_replay_lsn() >= '" + end + "'")
}

func (postgresReplication) hold(replica node) {
	replica.exec("ALTER SYSTEM SET primary_conninfo = ''", "SELECT pg_reload_conf()")
	replica.await("current_setting('primary_conninfo') = '' AND NOT EXISTS (SELECT FROM pg_stat_wal_receiver)")
}

func (postgresReplication) demote(primary node) {
	primary.exec("ALTER SYSTEM SET default_transaction_read_only = on", "SELECT pg_reload_conf()")
	primary.await("current_setting('default_transaction_read_only') = 'on'")
	// A transaction that was open by then may still write.
	since := primary.value("SELECT now()::text")
	primary.await("NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'client backend' AND xact_start < '" +
		since + "')")
}

func (r postgresReplication) promote(replica node) {
	replica.exec("SELECT pg_promote(wait => false)")
	r.lead(replica)
}

// mySQLReplication is replication of the binary log, by GTID.
type mySQLReplication struct{}

func (mySQLReplication) open(address string) (*sql.DB, error) {
	return sql.Open("mysql", "root@tcp("+address+")/")
}

func (mySQLReplication) lead(n node) { n.exec("SET GLOBAL read_only = OFF") }

func (mySQLReplication) follow(servers *Servers, primary, replica node) {
	clone := filepath.Join(servers.state, replica.name+".clone")
	primary.exec("CLONE LOCAL DATA DIRECTORY = '" + strings.ReplaceAll(clone, "'", "''") + "'")
	servers.Start(replica.name)
	host, port, _ := net.SplitHostPort(primary.address()) // the script wrote it
	replica.exec(
		fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %s, SOURCE_USER = 'root', "+
			"SOURCE_AUTO_POSITION = 1, SOURCE_CONNECT_RETRY = 1, SOURCE_RETRY_COUNT = 1000", host, port),
		"START REPLICA",
	)
}

func (mySQLReplication) catchUp(primary, replica node) {
	awaitApplied(replica, primary.value("SELECT @@gtid_executed"))
}

func awaitApplied(replica node, transactions string) {
	replica.await("GTID_SUBSET('" + transactions + "', @@gtid_executed)")
}

func (mySQLReplication) hold(replica node) { replica.exec("STOP REPLICA IO_THREAD") }

func (mySQLReplication) demote(primary node) { primary.exec("SET GLOBAL super_read_only = ON") }

func (r mySQLReplication) promote(replica node) {
	r.hold(replica)
	awaitApplied(replica, receivedBy(replica))
	replica.exec("STOP REPLICA", "RESET REPLICA ALL")
	r.lead(replica)
}

// receivedBy returns the transactions that are whole in a replica's relay log.
func receivedBy(replica node) (transactions string) {
	const query = "SHOW REPLICA STATUS"
	replica.use(query, func(db *sql.DB) error {
		rows, err := db.QueryContext(replica.pair.t.Context(), query)
		if err != nil {
			return err
		}
		defer rows.Close()
		columns, err := rows.Columns()
		if err != nil {
			return err
		}
		targets := slices.Repeat([]any{new(sql.NullString)}, len(columns))
		targets[slices.Index(columns, "Retrieved_Gtid_Set")] = &transactions
		if !rows.Next() {
			return fmt.Errorf("it is no replica: %w", rows.Err())
		}
		return rows.Scan(targets...)
	})
	return transactions
}
