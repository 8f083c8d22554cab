//go:build !unix

package crash

func prepareSystem() {}
