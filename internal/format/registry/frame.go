package registry

import "encoding/binary"

const headerBytes = 5

// AppendHeader appends what starts a framed message: a zero and the id of its schema.
func AppendHeader(dst []byte, id uint32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, 0), id)
}

// CutHeader splits a framed message. The body of one that is not framed is all of it.
func CutHeader(message string) (id uint32, body string, framed bool) {
	if len(message) < headerBytes || message[0] != 0 {
		return 0, message, false
	}
	return binary.BigEndian.Uint32([]byte(message[1:headerBytes])), message[headerBytes:], true
}
