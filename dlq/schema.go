package dlq

// AvroSchema returns the schema of the letters on a topic whose format is avro.
func AvroSchema() string { return avroSchema }
