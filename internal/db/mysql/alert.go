package mysql

import (
	"context"
	"database/sql/driver"
	"sync/atomic"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/spillway/spillway/internal/certs"
)

// alertedConnector tells why a server refused our certificate. The driver only logs that, and returns
// "invalid connection", which would pass for an outage.
type alertedConnector struct {
	driver.Connector
	config *gomysql.Config
}

func (c alertedConnector) Connect(ctx context.Context) (driver.Conn, error) {
	var log alertLog
	config := *c.config
	config.Logger = &log
	logged, err := gomysql.NewConnector(&config)
	if err != nil {
		return nil, err
	}
	conn, err := logged.Connect(ctx)
	if alert := log.alert.Load(); err != nil && alert != nil {
		return nil, *alert
	}
	return conn, explainMissingKey(&config, err)
}

type alertLog struct{ alert atomic.Pointer[error] }

func (l *alertLog) Print(values ...any) {
	for _, value := range values {
		if err, ok := value.(error); ok && certs.Refused(err) {
			l.alert.Store(&err)
		}
	}
}
