package sqlsink

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// Keys are stored as digests, since a letter may not be allowed to hold any of its row, and must still be
// compared as their columns compare them. So each text is folded in several ways, the server says which
// folds leave it equal, and two texts are equal if they share one. BucketKey and CollationDigests are
// stored, so changing what they return is a change of format.

// storedText gives one text to all the values that a column stores alike, collation aside.
func storedText(v row.Value, column *db.Column) string {
	switch v.Kind() {
	case row.Bool:
		return row.IntValue(v.Int()).Text()
	case row.Decimal:
		if text := v.Text(); column.Class != db.Text && strings.Contains(text, ".") && !strings.ContainsAny(text, "eE") {
			return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
		}
	case row.Bytes:
		return hex.EncodeToString([]byte(v.Text()))
	case row.Time, row.Timestamp, row.Instant:
		t := v.Time()
		if column.Class != db.Other && column.Tick == 0 {
			t = t.Round(time.Second / time.Duration(math.Pow10(min(column.Scale, 9))))
		}
		return t.Format(time.RFC3339Nano)
	default:
	}
	return v.Text()
}

// askIdentities is for collations that no fold describes, such as those that overlook punctuation.
func (k Key) askIdentities(ctx context.Context, tx *db.Tx) error {
	for i := range k.parts {
		part := &k.parts[i]
		column := part.column
		foldsSuffice := column.ExactText || column.PlainASCII || column.Canonical == ""
		if column.Class != db.Text || foldsSuffice || part.value.IsMissing() {
			continue
		}
		if column.Charset == db.OtherCharset && !db.IsASCII(part.text) {
			continue // the server may refuse a character
		}
		var identity sql.NullString
		query := k.to.selectFromValues(column.Canonical, k.to.table.Find(column.Name), []row.Value{part.value})
		if err := db.Select(ctx, tx, db.Into(&identity), query); err != nil {
			return err
		}
		part.identity = "=" + identity.String
	}
	return nil
}

// BucketKey is the same for any two keys that may be equal.
func (k Key) BucketKey() string {
	rough := strings.ToLower(k.to.Table.Name)
	for _, part := range k.parts {
		if part.identity != "" {
			rough += "\x00" + part.identity
			continue
		}
		rough += "\x00" + db.Fold(part.text)
	}
	return rough
}

// CollationDigests returns digests of the key's equal spellings: columns apart by spaces, spellings by commas.
func (k Key) CollationDigests(ctx context.Context, tx *db.Tx) (string, error) {
	columns := make([]string, len(k.parts))
	for i, part := range k.parts {
		if part.identity != "" {
			columns[i] = k.digest(part.identity)
			continue
		}
		tried := []string{part.text}
		digests := []string{k.digest(part.text)}
		for _, folded := range db.Spellings(part.text) {
			if slices.Contains(tried, folded) {
				continue
			}
			tried = append(tried, folded)
			equal, err := k.to.takesForEqual(ctx, tx, part, folded)
			if err != nil {
				return "", err
			}
			if equal {
				digests = append(digests, k.digest(folded))
			}
		}
		columns[i] = strings.Join(digests, ",")
	}
	return strings.Join(columns, " "), nil
}

func (k Key) digest(text string) string {
	sum := sha256.Sum256([]byte(k.to.String() + "\x00" + text))
	return hex.EncodeToString(sum[:8])
}

// SameKey reports whether two results of CollationDigests are of one key.
func SameKey(a, b string) bool {
	return slices.EqualFunc(strings.Fields(a), strings.Fields(b), func(a, b string) bool {
		return slices.ContainsFunc(strings.Split(a, ","), func(digest string) bool { return strings.Contains(b, digest) })
	})
}

// difference is a way in which two ASCII texts of a column differ.
type difference struct {
	column          string
	padding, inCase bool
}

func (t *target) takesForEqual(ctx context.Context, tx *db.Tx, part keyPart, folded string) (bool, error) {
	column := part.column
	both := part.text + folded
	lacks := column.Charset.Lacks
	if column.Charset == db.OtherCharset {
		lacks = db.ASCII.Lacks
	}
	if column.Class == db.UUID || column.Class == db.Enum {
		return !column.ExactText || column.Class == db.UUID, nil
	}
	if column.Class != db.Text || !db.IsStorable(both) || strings.ContainsFunc(both, lacks) ||
		len(both) > db.StatementSize(t.dialect)/4 {
		return false, nil
	}
	kind := difference{
		column:  column.Name,
		padding: len(folded) < len(part.text),
		inCase:  db.Unpadded(folded) != db.Unpadded(part.text),
	}
	if equal, known := t.alike[kind]; known && db.IsASCII(both) {
		return equal, nil
	}
	var distinct int
	texts := []row.Value{row.StringValue(part.text), row.StringValue(folded)}
	err := db.Select(
		ctx,
		tx,
		db.Into(&distinct),
		t.selectFromValues("COUNT(DISTINCT k)", t.table.Find(column.Name), texts),
	)
	if err != nil && t.dialect.Refused(err) && t.dialect.Syntax().FailureUndoesStatement {
		distinct = 1
		err = nil // with no privilege to ask, take the side that overwrites nothing
	}
	if err == nil && db.IsASCII(both) {
		t.alike[kind] = distinct == 1
	}
	return distinct == 1, err
}
