package console

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	// A client may send maxGuesses wrong tokens in each guessWindow.
	maxGuesses  = 10
	guessWindow = time.Minute
	// Past maxGuessers, further clients share one allowance. That bounds memory, and an attack from many addresses.
	maxGuessers = 1000
	// ipv6Network is the part of an IPv6 address that its holder cannot choose.
	ipv6Network = 64
)

// throttledError refuses a client that has made too many wrong guesses, whether its token is right or not. If a right
// token still worked, the client could go on guessing.
type throttledError struct{ seconds int }

func (e *throttledError) Error() string {
	return fmt.Sprintf("Too many wrong tokens have come from this address. Try again in %d seconds.", e.seconds)
}

// guessLimiter counts the wrong tokens of each client.
type guessLimiter struct {
	mu      sync.Mutex
	clients map[netip.Prefix]guesses
}

type guesses struct {
	digests [][sha256.Size]byte
	until   time.Time
}

// guess is a token that a client has sent.
type guess struct {
	// from is host:port.
	from, secret string
	wrong        bool
	// A token in a header counts once however often it comes, so a script with an old one locks nobody out.
	inHeader bool
}

// admit counts a wrong guess. It returns a *throttledError for any guess of a client that has made too many.
func (l *guessLimiter) admit(g guess, now time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.clients, func(_ netip.Prefix, made guesses) bool { return !now.Before(made.until) })
	client := clientOf(g.from)
	if _, known := l.clients[client]; !known && len(l.clients) >= maxGuessers {
		client = netip.Prefix{}
	}
	made, known := l.clients[client]
	if len(made.digests) >= maxGuesses {
		return &throttledError{seconds: int(math.Ceil(made.until.Sub(now).Seconds()))}
	}
	digest := sha256.Sum256([]byte(g.secret))
	if !g.wrong || g.inHeader && slices.Contains(made.digests, digest) {
		return nil
	}
	if !known {
		made.until = now.Add(guessWindow)
	}
	made.digests = append(made.digests, digest)
	if l.clients == nil {
		l.clients = map[netip.Prefix]guesses{}
	}
	l.clients[client] = made
	return nil
}

// clientOf goes by the connection alone, since a client can write any X-Forwarded-For.
func clientOf(remote string) netip.Prefix {
	peer, _ := netip.ParseAddrPort(remote) // those with no address share the zero prefix
	address := peer.Addr().Unmap().WithZone("")
	return netip.PrefixFrom(address, min(address.BitLen(), ipv6Network)).Masked()
}
