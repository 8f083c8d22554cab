package row

// TableName is an unquoted table name. An empty Schema is the connection's own database.
type TableName struct{ Schema, Name string }

func (t TableName) String() string {
	if t.Schema == "" {
		return t.Name
	}
	return t.Schema + "." + t.Name
}
