// Package db is what the sink, the bookkeeping and the error table share: a pool, transactions, the model of tables
// and columns, and the two interfaces that each database implements in a folder of its own. Its Driver needs no
// connection, and opens a Pool that has its Dialect. Package drivers lists them, and package conformance tests each.
package db

import (
	"context"
	"database/sql"
	"errors"

	"github.com/spillway/spillway/row"
)

// Dialect is the SQL of one family of databases, and its ways with transactions, catalogs, bulk loads and errors.
type Dialect interface {
	Statements
	Errors
	KeySwitch
	Matcher
	Readback
	Schemas

	// Abilities returns those of the dialect's Driver.
	Abilities() *Abilities
	// Syntax returns the dialect's fixed spellings.
	Syntax() *Syntax
	// RoleQuery asks the server which it is. Its SQL is empty for a database that has no server.
	RoleQuery() RoleQuery
	// Quote makes a name an identifier.
	Quote(name string) string
	// AppendLiteral appends a value as a constant that cannot be read as anything else. An Instant is for a
	// column that holds moments; one that holds a wall clock takes a Timestamp.
	AppendLiteral(dst []byte, v row.Value) []byte
	// ReadColumn returns what selects a column, whose name is already quoted. A moment that the server would
	// show without its zone comes in UTC.
	ReadColumn(quoted string, column *Column) string
	// SpellType returns the type for a column that is to be made, by its class, limits and hints.
	SpellType(column Column) string
	// Fit returns the column as this database can make it: with a class that it has, and that loses none of the values.
	Fit(column Column) Column
	// MaxStatement returns the size in bytes of the largest statement that the server takes.
	MaxStatement() int

	// Begin opens a transaction at READ COMMITTED, so that each statement sees what others have committed. In it, a
	// value that does not fit must be an error, and an UPDATE must count the rows that it matches, changed or not.
	Begin(ctx context.Context, conn *Tx) error
	// Send runs statements until one fails, in as few round trips as it can, and returns how many have succeeded. It
	// calls their Row and their Done.
	Send(ctx context.Context, conn *sql.Conn, requests []Request) (int, error)
	// LocalSettings returns statements that give those settings to what follows them in one message. It is
	// empty where only the session can hold them.
	LocalSettings() string
	// WithSchemaLock runs body while no other process of ours changes tables in the database. After an error
	// the connection must be closed.
	WithSchemaLock(ctx context.Context, conn *Tx, body func() error) error

	// Alter runs DDL under that lock. It waits for a table for at most AlterWait, since readers queue behind it.
	Alter(ctx context.Context, conn *Tx, statements []string) error
	// Describe reads a table's catalog. A table that is not there is a *NoTableError.
	Describe(ctx context.Context, q Querier, name row.TableName) (*Table, error)
	// LockTables keeps tables from changing until the transaction ends. It returns for each a fingerprint that
	// changes whenever its description does, or an empty one if only Describe can tell. See ErrTableGone.
	LockTables(ctx context.Context, tx *Tx, tables []*Table) ([]string, error)
	// LockRequests is LockTables as statements that can wait, with no care for their errors. Their answers fill in the
	// fingerprints. A database that has no use for that returns none.
	LockRequests(tables []*Table) (requests []Request, fingerprints []string)
	// Locate says which table a name leads to.
	Locate(ctx context.Context, q Querier, name row.TableName) (Location, error)
	// Exec runs one statement that writes users' rows, with every constraint checked by its end.
	// It returns how many rows it matched.
	Exec(ctx context.Context, tx *Tx, statement string) (int64, error)
	// Try asks whether the server understands and allows a statement with Params, and changes nothing.
	Try(ctx context.Context, conn *Tx, statement string) error
	// Load writes rows by the server's fastest means, with the result of a strict INSERT. It returns
	// ErrNoLoad if it did nothing; after any other error the transaction must be rolled back, but see FailureUndoesLoad.
	Load(ctx context.Context, tx *Tx, table *Table, columns []int, rows [][]row.Value) error

	// RowError returns what an error says about a row, or nil unless it is on the list of row errors.
	RowError(err error) *RowError
	// Refused reports whether the server is up and refuses the job's settings: its credentials,
	// privileges, database or SQL.
	Refused(err error) bool
	// IsNoDatabase reports whether a connection failed because its database does not exist.
	IsNoDatabase(err error) bool
}

// Location is where a table is, or would be created.
type Location struct {
	// Table has its schema, and is the same for every spelling that the server takes for this table.
	Table  row.TableName
	Exists bool
}

// Syntax holds a dialect's fixed spellings.
type Syntax struct {
	// UseUTC puts the rest of a transaction in UTC. It is empty where there are no zones.
	UseUTC string
	// UseZone is like UseUTC for a zone's name or an offset. It is set where a Column may have ReadsZone.
	UseZone func(zone string) string
	// HasBytes is the format of a condition: that its first value holds its second, both being bytes.
	HasBytes string
	// NowMillis is the server's clock, in milliseconds since 1970.
	NowMillis string
	// CurrentSchema is where names that are not qualified lead, and AnyDatabase one that can always be connected to.
	CurrentSchema, AnyDatabase string
	// KeepIdentity comes before the VALUES of an INSERT that may supply a value which the server would generate.
	KeepIdentity string
	// NoColumns follows the table's name in an INSERT of one row of defaults.
	NoColumns string
	// BackslashEscapes and HashComments say how users' queries are to be read.
	BackslashEscapes, HashComments bool
	// DollarQuotes allows strings in users' queries to be written as $tag$text$tag$ and as E'text'.
	DollarQuotes bool
	// FoldsToLower is true where a name that is not quoted stands for its lower case.
	FoldsToLower bool
	// NumberedParams is true where placeholders are $1, $2 and so on.
	NumberedParams bool
	// UntypedLiterals is true where a literal takes its type from its neighbours.
	UntypedLiterals bool
	// UpsertsInOrder is true where one upsert may hold a key twice, and each row is judged in its turn.
	UpsertsInOrder bool
	// Returning, unless nil, makes a query of a statement that writes some rows. For each row that is written, it gives
	// the place of the one with that key or -1, and how many are written.
	Returning func(statement string, table *Table, key []int, rows [][]row.Value) string
	// FailureUndoesStatement is true where a failed INSERT leaves no trace and the transaction goes on.
	// Elsewhere a savepoint guards each one.
	FailureUndoesStatement bool
	// FailureUndoesLoad is the same for Load.
	FailureUndoesLoad bool
	// Arrays is nil where a list of constants is the fastest way to give many values.
	Arrays Arrays
}

// Arrays spells many values as one constant. Each method reports whether it could, and else returns dst as it was.
type Arrays interface {
	// AppendRows appends what stands for the VALUES of an INSERT.
	AppendRows(dst []byte, table *Table, columns []int, rows [][]row.Value) ([]byte, bool)
	// AppendAny appends what stands for IN and a list of each row's value at a position. A nil column means text.
	AppendAny(dst []byte, column *Column, position int, rows [][]row.Value) ([]byte, bool)
}

// MinArray is the fewest values that are worth an array.
const MinArray = 8

// ErrNoLoad says that these rows must be written with INSERT.
var ErrNoLoad = errors.New("bulk loading does not apply")

// NoTableError is a table that does not exist, or that the user may not see.
type NoTableError struct{ Table row.TableName }

func (e *NoTableError) Error() string {
	return "table " + e.Table.String() + " does not exist, or this user has no privilege on it"
}

// IsNoTable reports whether err is a *NoTableError.
func IsNoTable(err error) bool { return errors.As(err, new(*NoTableError)) }

// ErrTableGone is what LockTables wraps when a table is missing, or has become another kind of object.
// The transaction can go on.
var ErrTableGone = errors.New("a table is not what it was")
