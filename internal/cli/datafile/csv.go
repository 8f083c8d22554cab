package datafile

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/csvscan"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// column is a column of the file.
type column struct {
	// name is the declared field's where there is one, and empty under an empty header cell.
	name string
	// field is a position in the declared schema, or -1.
	field int
	// kind is Absent where no type is declared.
	kind row.Kind
}

// table makes a message of each row of a CSV file.
type table struct {
	records
	header  []string
	columns []column
	// padded is a file that aligns its cells with spaces, as its header shows.
	padded bool
	key    int
	// encoder is nil where messages are JSON.
	encoder format.Encoder
}

func (r *reader) startCSV() (nextMessage, error) {
	d, err := r.findDialect()
	if err != nil {
		return nil, err
	}
	t := &table{records: records{reader: r, delimiter: d.delimiter}, header: d.header.names(), key: -1}
	switch {
	case d.header.line > 0:
		err = t.takeHeader(d.header)
	case !r.isDelimited(): // the file has nothing but empty cells
	case r.Format.Name == format.Text && d.delimiter == r.Format.FieldDelimiter:
		return r.line, nil // the file is in the job's own format
	default:
		err = t.nameColumns(0, r.Format.Schema.Names())
	}
	if err == nil && r.isDelimited() {
		t.encoder, err = format.NewEncoder(format.EncoderConfig{Name: r.Format.Name, FieldDelimiter: r.Format.FieldDelimiter})
	}
	return t.message, err
}

func (t *table) takeHeader(header record) error {
	for t.text.line < header.line {
		number := t.text.line
		title, err := t.text.readLine(window)
		if err != nil {
			return err
		}
		if strings.Trim(string(title), padding+t.delimiter) != "" && t.HeaderLine == 0 {
			t.notice(number, "this line looks like a title, and is skipped; the header is on line %d", header.line)
		}
	}
	if _, err := t.read(); err != nil {
		return err
	}
	padded := 0
	for _, c := range header.cells[:header.width()] {
		if !c.Quoted && c.Text != trim(c.Text) {
			padded++
		}
	}
	t.padded = padded > 0 && padded >= header.width()-1
	return t.nameColumns(header.line, t.header)
}

func (t *table) nameColumns(line int, written []string) error {
	var declared []string
	if t.Format.Schema != nil {
		declared = t.Format.Schema.Names()
	}
	names := make([]string, len(written))
	taken := map[string]bool{}
	for i, name := range written {
		c := column{name: name, field: findName(declared, name)}
		if c.field >= 0 {
			c.name = declared[c.field]
			c.kind = t.Format.Schema.Field(c.field).Type.Kind
		}
		if taken[c.name] && c.name != "" {
			return t.errorf(line, "two columns are named %.80q; rename or remove one", c.name)
		}
		t.columns = append(t.columns, c)
		names[i] = c.name
		taken[c.name] = true
	}
	missing := slices.DeleteFunc(slices.Clone(declared), func(name string) bool { return taken[name] })
	if len(missing) > 0 {
		t.notice(line, "the header lacks %s, which will be null", strings.Join(missing, ", "))
	}
	if t.Key != "" {
		t.key = findName(names, t.Key)
		if t.key < 0 {
			return t.errorf(line, "--key %s is not one of the columns: %.300q", t.Key, strings.Join(names, ", "))
		}
	}
	return nil
}

func (t *table) message() (Message, error) {
	next, err := t.next()
	// Files that were joined repeat their header.
	for err == nil && next.width() == len(t.header) && slices.Equal(next.names(), t.header) {
		t.notice(next.line, "this line repeats the header, and is skipped")
		next, err = t.next()
	}
	if err != nil {
		return Message{}, err
	}
	values, err := t.values(next)
	if err != nil {
		return Message{}, err
	}
	m := Message{Line: next.line}
	if t.key >= 0 && !values[t.key].IsMissing() {
		m.Key = []byte(values[t.key].Text())
	}
	if t.encoder == nil {
		m.Value = t.object(values)
		return m, nil
	}
	m.Value, err = t.delimited(next.line, values)
	return m, err
}

// values returns a row's cells as text, so that no digit changes.
func (t *table) values(from record) ([]row.Value, error) {
	switch {
	case from.width() > len(t.columns):
		return nil, t.errorf(from.line, "this row has %d cells and there are %d columns; quote a cell that holds %q",
			from.width(), len(t.columns), t.delimiter)
	case len(from.cells) < len(t.columns) && !t.ShortRows:
		return nil, t.errorf(
			from.line,
			"this row has %d of the %d cells; remove it if it is a note or a total, or pass --short-rows "+
				"if its last cells are empty",
			len(from.cells),
			len(t.columns),
		)
	}
	values := make([]row.Value, len(t.columns))
	for i, in := range t.columns {
		var c csvscan.Field
		if i < len(from.cells) {
			c = from.cells[i]
		}
		if t.padded && !c.Quoted || in.name == "" {
			c.Text = trim(c.Text)
		}
		switch {
		case c.Text != "" && in.name == "":
			return nil, t.errorf(from.line, "cell %d has a value, and its column has no name in the header", i+1)
		case c.Text != "":
			text, err := t.number(from.line, in, c.Text)
			if err != nil {
				return nil, err
			}
			values[i] = row.StringValue(text)
		case in.name == "" || t.Empty == EmptyAbsent:
		case t.Empty == EmptyText, t.Empty == "" && c.Quoted && t.Format.Name == format.CSV && in.kind == row.String:
			values[i] = row.StringValue("")
		default:
			values[i] = row.NullValue()
		}
	}
	return values, nil
}

func (t *table) object(values []row.Value) []byte {
	object := []byte{'{'}
	for i, v := range values {
		if v.Kind() == row.Absent {
			continue
		}
		if len(object) > 1 {
			object = append(object, ',')
		}
		object = v.AppendJSON(append(jsonscan.AppendQuoted(object, t.columns[i].name), ':'))
	}
	return append(object, '}')
}

// delimited writes a row in the job's own order and format.
func (t *table) delimited(line int, values []row.Value) ([]byte, error) {
	ordered := row.Row{Schema: t.Format.Schema, Values: slices.Repeat([]row.Value{row.NullValue()}, t.Format.Schema.Len())}
	for i, in := range t.columns {
		if in.field >= 0 && !values[i].IsMissing() {
			ordered.Values[in.field] = values[i]
		}
	}
	message, rejection := t.encoder.Encode([]byte{}, ordered, nil)
	if rejection != nil {
		return nil, t.errorf(line, "this row cannot be a %s message: %s", t.Format.Name, rejection.Message)
	}
	return message, nil
}
