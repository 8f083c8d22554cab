package dlq

// SchemaVersion is that of the letters on a topic, and each record has it in the header VersionHeader. A field that is
// added at the end leaves it as it is.
const (
	SchemaVersion = 1
	VersionHeader = "spillway.letter.version"
)

// AvroSchema returns the schema of the letters on a topic whose format is avro.
func AvroSchema() string { return avroSchema }
