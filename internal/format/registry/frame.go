package registry

import "github.com/twmb/franz-go/pkg/sr"

const headerBytes = 5

// AppendHeader appends what starts a framed message: a zero and the id of its schema.
func AppendHeader(dst []byte, id uint32) []byte {
	dst, _ = new(sr.ConfluentHeader).AppendEncode(dst, int(id), nil) // it never fails
	return dst
}

// CutHeader splits a framed message. The body of one that is not framed is all of it.
func CutHeader(message string) (id uint32, body string, framed bool) {
	header := []byte(message[:min(len(message), headerBytes)])
	number, _, err := new(sr.ConfluentHeader).DecodeID(header)
	if err != nil {
		return 0, message, false
	}
	return uint32(number), message[headerBytes:], true
}
