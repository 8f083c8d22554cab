package row

import "slices"

// Code classifies a rejection. It is a dead letter's error_code.
type Code string

// The reasons for which a row is rejected.
const (
	Malformed      Code = "MALFORMED"
	BadValue       Code = "BAD_VALUE"
	TooLong        Code = "TOO_LONG"
	OutOfRange     Code = "OUT_OF_RANGE"
	NullNotAllowed Code = "NULL_NOT_ALLOWED"
	DuplicateKey   Code = "DUPLICATE_KEY"
	ForeignKey     Code = "FOREIGN_KEY"
	CheckFailed    Code = "CHECK_FAILED"
	TooLarge       Code = "TOO_LARGE"
	UnknownField   Code = "UNKNOWN_FIELD"
	MissingKey     Code = "MISSING_KEY"
	NoRoute        Code = "NO_ROUTE"
	RuleError      Code = "RULE_ERROR"
)

// Codes lists them all.
func Codes() []Code {
	return []Code{
		Malformed,
		BadValue,
		TooLong,
		OutOfRange,
		NullNotAllowed,
		DuplicateKey,
		ForeignKey,
		CheckFailed,
		TooLarge,
		UnknownField,
		MissingKey,
		NoRoute,
		RuleError,
	}
}

// Rejection says that a row is bad. It is the only error that makes a dead letter.
type Rejection struct {
	Code Code
	// Fields are the fields at fault, if any are known.
	Fields []string
	// Message says what is wrong. It must not quote the row: it is stored and logged even when
	// include_original_data is off.
	Message string
	// Detail may quote the row. It follows Message only when include_original_data is on.
	Detail string
	// NativeCode is the database's own code for the fault.
	NativeCode string
	// Cause is the error behind the rejection. Its text is treated like Detail.
	Cause error

	moreFaults int
}

// NeedsDDL is the NativeCode of a rejection whose message ends in DDLLead and the statements that would cure it.
const (
	NeedsDDL = "DDL"
	DDLLead  = ". To make room, run: "
)

// Reject returns a rejection of one field, or of the whole row if field is empty.
func Reject(code Code, field, message string) *Rejection {
	r := &Rejection{Code: code, Message: message}
	if field != "" {
		r.Fields = []string{field}
	}
	return r
}

// Error returns the code and the message, and never the row's data.
func (r *Rejection) Error() string { return string(r.Code) + ": " + r.Message }

func (r *Rejection) Unwrap() error {
	if r == nil {
		return nil
	}
	return r.Cause
}

// Faults returns how many faults the row has.
func (r *Rejection) Faults() int { return 1 + r.moreFaults }

// About returns a copy of a rejection from Coercer.To that names its field, with the message made a
// sentence: "qty is not a whole number". It returns nil for nil.
func (r *Rejection) About(field string) *Rejection {
	if r == nil {
		return nil
	}
	about := *r
	about.Fields = []string{field}
	about.Message = field + " " + r.Message
	return &about
}

// And returns a rejection with the faults of both and the code of the first. Either may be nil.
func (r *Rejection) And(other *Rejection) *Rejection {
	if r == nil {
		return other
	}
	if other == nil {
		return r
	}
	both := *r
	both.moreFaults += other.Faults()
	both.Message += "; " + other.Message
	if both.Detail != "" && other.Detail != "" {
		both.Detail += "; "
	}
	both.Detail += other.Detail
	both.Fields = slices.Clone(r.Fields)
	for _, field := range other.Fields {
		if !slices.Contains(both.Fields, field) {
			both.Fields = append(both.Fields, field)
		}
	}
	return &both
}
