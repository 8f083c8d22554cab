package transforms

// Block is the type of an option whose keys the transform reads for itself, because they depend on other options or
// are passed on to something else. It is nil if the option is not set. Only Spillway implements it.
type Block interface {
	// IsObject reports whether the option was written as { ... }, and not as a list or a single value.
	IsObject() bool
	// Decode fills in a pointer to a struct that has the tags of a Spec's options. An unknown key is an error.
	// The error names the line at fault, so a Spec's New returns it as it is.
	Decode(into any) error
	// AppendJSON appends the option as JSON, with the digits of its numbers as they were written.
	AppendJSON(dst []byte) []byte
}
