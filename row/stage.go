package row

// Stage is the part of a job that a row can be rejected by.
type Stage uint8

// The stages, in the order that a row passes through them.
const (
	Source Stage = iota
	Transform
	Sink
)

// Stages is the number of stages.
const Stages = 3

func (s Stage) String() string { return [Stages]string{"SOURCE", "TRANSFORM", "SINK"}[s] }
