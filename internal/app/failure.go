package app

// FailureKind says what has gone wrong in a process that runs jobs.
type FailureKind string

const (
	// FileRefused is a job file whose newest version is not in force. An older one may be.
	FileRefused FailureKind = "file_refused"
	// JobFailed is a job that has stopped with an error.
	JobFailed FailureKind = "job_failed"
)

// Failure is a trouble that only the process knows of, and not the job's bookkeeping.
type Failure struct {
	Kind FailureKind `json:"kind"`
	File string      `json:"file"`
	// Job is empty for a file that has never loaded.
	Job    string `json:"job"`
	Reason string `json:"reason"`
}
