package db

import "github.com/spillway/spillway/row"

// Statements renders whole statements, so that no caller has to know where a database puts its limit, its lock or its
// handling of duplicates. Standard implements it in the most common spelling.
type Statements interface {
	// Select renders a query.
	Select(query Query) string
	// Exists renders a query that gives one true row if any row meets a condition, and otherwise no row. Both
	// arguments are SQL, and an empty condition is met by every row.
	Exists(from, condition string) string
	// Insert renders the writing of rows of Spillway's own. They are SQL: tuples in parentheses, parted by commas.
	Insert(into Insertion, rows string) string
	// InsertFrom renders an INSERT of what a query gives.
	InsertFrom(table row.TableName, columns []string, source Query) string
	// Update and Delete render a change of all the rows that meet a condition. The assignments are what follows SET.
	Update(table row.TableName, assignments, condition string) string
	Delete(table row.TableName, condition string) string

	// AppendInsert appends an INSERT of users' rows, each of which has a value for every column of the table. Only the
	// given columns are written, and an absent value asks for the default. With no columns there must be one row.
	AppendInsert(dst []byte, table *Table, columns []int, rows [][]row.Value) []byte
	// AppendUpsert is like AppendInsert, but overwrites a stored row that has the same key.
	AppendUpsert(dst []byte, table *Table, columns []int, rows [][]row.Value, how Upsert) []byte
	// AppendUpdate appends an UPDATE that gives each of several stored rows its own values.
	AppendUpdate(dst []byte, table *Table, rows [][]row.Value, how RowUpdate) []byte
	// TrialInsert renders an INSERT with a Param for each column, for Try.
	TrialInsert(table row.TableName, columns []string) string
	// ListKeys renders a query whose rows are some keys, each after its index. A key is SQL: a comma and a constant
	// for each of the columns. The constants get the types and collations of those columns. To that end the
	// result may have one more row, of nulls, with the index -1.
	ListKeys(table *Table, columns []int, keys [][]byte) string
	// AsColumn renders a derived table of values that have a column's type and collation. They are in k, and their
	// places in n.
	AsColumn(table row.TableName, column *Column, values []row.Value) string

	// Savepoint, RollbackTo and Release render the statements on a savepoint. See the methods of Tx that run them.
	Savepoint(name string) string
	RollbackTo(name string) string
	// Release returns "" if the database has no such statement.
	Release(name string) string

	// CreateDatabase fails if the database exists, while CreateSchema and CreateTable then do nothing.
	CreateDatabase(name string) string
	CreateSchema(name string) string
	CreateTable(def TableDef) []string
	// AddColumn adds a column that allows null. If fill is not empty, the column is NOT NULL instead, and the stored
	// rows get that value, which is SQL.
	AddColumn(table row.TableName, column Column, fill string) string
	// AlterColumn gives a described column the type of another, if that has a Class, and allows null if that does.
	// It keeps the stored values. It returns nothing if the database cannot do that.
	AlterColumn(table *Table, from *Column, to Column) []string
	RenameColumn(table row.TableName, from, to string) string
	// RebuildIndex replaces the index that CreateTable made with the same Suffix. It is harmless to repeat.
	RebuildIndex(table row.TableName, index IndexDef) []string
	// DropDefault removes a column's default. It is needed only where Abilities has Privileges.
	DropDefault(table row.TableName, column string) string
	// DefaultClause returns what gives a new column its Hints.Default, with a space before it, or "".
	DefaultClause(column Column) string
	DropTable(table row.TableName) string
	// EmptyTable removes every row by the fastest means, which may commit the transaction.
	EmptyTable(table row.TableName) string
}

// Query is a SELECT. Its parts are SQL without their keywords, and all but Columns may be empty. Question marks
// take their arguments in the order of the fields.
type Query struct {
	With    With
	Columns string
	From    string
	Where   string
	GroupBy string
	OrderBy string
	// Limit is the most rows to return. Zero is no limit.
	Limit int
	Lock  RowLock
}

// With names the rows of another query. The name may have a list of columns.
type With struct{ Name, Rows string }

// RowLock is how a query locks the rows that it reads, until its transaction ends.
type RowLock uint8

// The locks. A database with a single writer needs neither, and ignores them.
const (
	NoLock RowLock = iota
	ForShare
	ForUpdate
)

// Insertion says where an INSERT of Spillway's own rows goes, and what becomes of a row whose key is already stored.
type Insertion struct {
	Table   row.TableName
	Columns []string
	// Key names the columns of a unique key. Without it, a duplicate is an error. With it, the stored row stays as
	// it is, except for the columns in Overwrite, which get the new values, those in Increment, which grow by one, and
	// those in Add, which grow by the new values.
	Key       []string
	Overwrite []string
	Increment []string
	Add       []string
}

// Insert writes all the table's columns, and fails for a duplicate.
func (def TableDef) Insert() Insertion {
	return Insertion{Table: def.Name, Columns: def.ColumnNames()}
}

// InsertIfAbsent writes all the table's columns, unless a row has that primary key.
func (def TableDef) InsertIfAbsent() Insertion { return def.Upsert() }

// Upsert writes all the table's columns, or overwrites some in the row that has that primary key.
func (def TableDef) Upsert(overwrite ...string) Insertion {
	return Insertion{Table: def.Name, Columns: def.ColumnNames(), Key: def.PrimaryKey, Overwrite: overwrite}
}

// Only returns the insertion for rows that have just these columns, in this order.
func (into Insertion) Only(columns ...string) Insertion {
	into.Columns = columns
	return into
}

// Upsert says how users' rows overwrite stored ones. Columns are given by their positions in the table.
//
// Only the row with the same Key may change, even if another unique key collides, and only if it is not newer. The
// statement may fail rather than leave such a row alone.
type Upsert struct {
	Key []int
	// Set are the columns to overwrite.
	Set []int
	// Version is the column that tells which row is newer, or -1.
	Version int
}

// RowUpdate says how users' rows change stored ones. Columns are given by their positions in the table.
type RowUpdate struct {
	// Key tells which of the rows is for a stored one.
	Key []int
	// Set are the columns to overwrite. With none, the statement only counts the rows that it finds.
	Set []int
	// Where is the condition that finds the stored rows.
	Where string
}
