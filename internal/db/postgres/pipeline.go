package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/spillway/spillway/internal/db"
)

// Send uses the extended protocol. In one simple query, a value that cannot be parsed would fail every statement.
func (dialect) Send(ctx context.Context, conn *sql.Conn, requests []db.Request) (done int, err error) {
	err = withPgConn(conn, func(conn *pgconn.PgConn) error {
		pipeline := conn.StartPipeline(ctx)
		err := sendRequests(pipeline, requests)
		for err == nil && done < len(requests) {
			err = readAnswer(pipeline, &requests[done])
			if err == nil {
				done++
			}
		}
		return cmp.Or(err, pipeline.Close())
	})
	return done, err
}

func sendRequests(pipeline *pgconn.Pipeline, requests []db.Request) error {
	// The client library would otherwise copy all the statements again and again, as its buffer grows.
	const flushAt = 4 << 10
	unsent := 0
	for i := range requests {
		if unsent > flushAt {
			if err := pipeline.Flush(); err != nil {
				return err
			}
			unsent = 0
		}
		statement := requests[i].SQL
		if requests[i].ParseOnly {
			pipeline.SendPrepare("", statement, nil)
		} else {
			pipeline.SendQueryParams(statement, nil, nil, nil, nil)
		}
		unsent += len(statement)
	}
	return pipeline.Sync()
}

func readAnswer(pipeline *pgconn.Pipeline, request *db.Request) error {
	answer, err := pipeline.GetResults()
	reader, wasRun := answer.(*pgconn.ResultReader)
	if err != nil || !wasRun {
		return err
	}
	for err == nil && request.Row != nil && reader.NextRow() {
		err = request.Row(reader.Values())
	}
	tag, failure := reader.Close()
	if err := cmp.Or(err, failure); err != nil {
		return err
	}
	return request.Finish(tag.RowsAffected())
}

// withPgConn goes around database/sql. No statement of the transaction may be waiting.
func withPgConn(conn *sql.Conn, body func(*pgconn.PgConn) error) error {
	return conn.Raw(func(driverConn any) error {
		conn, ok := driverConn.(*stdlib.Conn)
		if !ok {
			return fmt.Errorf("a %T is not a connection to PostgreSQL", driverConn)
		}
		return body(conn.Conn().PgConn())
	})
}
