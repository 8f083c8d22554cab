package mysql

import (
	"context"
	"errors"
	"fmt"

	"github.com/spillway/spillway/internal/db"
)

// roleQuery uses SHOW, since each kind of server lacks some of the variables.
var roleQuery = db.RoleQuery{
	SQL: `SHOW GLOBAL VARIABLES WHERE Variable_name IN ('read_only', 'innodb_read_only', 'wsrep_on', 'wsrep_cluster_name',
		'group_replication_group_name', 'hostname', 'port', 'server_id', 'server_uuid')`,
	Read: readRole,
}

func (*dialect) RoleQuery() db.RoleQuery { return roleQuery }

func readRole(rows [][]string) db.Role {
	variables := map[string]string{}
	for _, pair := range rows {
		variables[pair[0]] = pair[1]
	}
	role := db.Role{IsWritable: variables["read_only"] == "OFF" && variables["innodb_read_only"] != "ON"}
	switch {
	case variables["wsrep_on"] == "ON":
		role.Cluster = variables["wsrep_cluster_name"]
	case variables["group_replication_group_name"] != "":
		role.Cluster = variables["group_replication_group_name"]
	default:
		role.Cluster = fmt.Sprintln(
			variables["hostname"],
			variables["port"],
			variables["server_id"],
			variables["server_uuid"],
		)
	}
	return role
}

// refuseDemoted fails on a server that has become read-only, which would still take the writes of an administrator.
func refuseDemoted(ctx context.Context, conn *db.Tx) error {
	return conn.Later(ctx, db.Request{SQL: "SELECT CONCAT(@@global.read_only)", Row: func(values [][]byte) error {
		if readOnly := string(values[0]); readOnly != "0" && readOnly != "OFF" {
			return errors.New("the server has become read-only")
		}
		return nil
	}})
}
