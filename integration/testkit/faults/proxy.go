// Package faults injects faults, only ever into loopback servers and processes that a test started.
package faults

import (
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy relays TCP on loopback, and breaks it on demand.
type Proxy struct {
	listener net.Listener
	// loseCommits is how many COMMITs are still to go unanswered, and lostCommits how many have.
	loseCommits, lostCommits atomic.Int64
	requests                 atomic.Int64

	mu       sync.Mutex
	target   string
	refusing bool
	links    map[*link]struct{}
}

type link struct {
	client, server net.Conn
	// wrote is set once the open transaction has saved a position, and mute once its answer is to be lost.
	wrote, mute, silent atomic.Bool
}

// NewProxy relays to host:port until the test ends.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{listener: listener, target: target, links: map[*link]struct{}{}}
	t.Cleanup(func() {
		_ = listener.Close()
		p.Refuse(true)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

// Address returns the proxy's host:port.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Cut closes every open connection, and returns how many there were.
func (p *Proxy) Cut() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.close()
	}
	return len(p.links)
}

// Retarget closes the open connections, and relays new ones to another host:port.
func (p *Proxy) Retarget(target string) {
	p.mu.Lock()
	p.target = target
	p.mu.Unlock()
	p.Cut()
}

// Silence makes the open connections swallow all that is sent, without closing. New ones work.
func (p *Proxy) Silence() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.silent.Store(true)
	}
}

// Refuse makes the server seem down, or up again.
func (p *Proxy) Refuse(refusing bool) {
	p.mu.Lock()
	p.refusing = refusing
	p.mu.Unlock()
	if refusing {
		p.Cut()
	}
}

// LoseCommitAnswer lets the next batch's COMMIT through to the SQL server, then hangs up in place of
// passing on the answer. It needs a connection without TLS.
func (p *Proxy) LoseCommitAnswer() { p.loseCommits.Add(1) }

// LostCommitAnswers returns how many answers have been lost.
func (p *Proxy) LostCommitAnswers() int { return int(p.lostCommits.Load()) }

// Requests returns how many messages clients have sent, as far as separate reads show.
func (p *Proxy) Requests() int { return int(p.requests.Load()) }

// Connections returns how many are open.
func (p *Proxy) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links)
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	p.mu.Lock()
	target := p.target
	p.mu.Unlock()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	l := &link{client: client, server: server}
	defer l.close()
	p.mu.Lock()
	refusing := p.refusing
	if !refusing {
		p.links[l] = struct{}{}
	}
	p.mu.Unlock()
	if refusing {
		return
	}
	go relay(l, client, server, func(request []byte) bool { p.inspect(l, request); return true })
	relay(l, server, client, func([]byte) bool {
		if l.mute.Load() {
			p.lostCommits.Add(1)
		}
		return !l.mute.Load()
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

// savesPositions and endsTransaction match what a member sends. The two may be in one message.
var (
	savesPositions  = regexp.MustCompile("INSERT INTO [^ ]*spillway_positions")
	endsTransaction = regexp.MustCompile(`COMMIT($|[;\x00])`)
)

func (p *Proxy) inspect(l *link, request []byte) {
	p.requests.Add(1)
	if savesPositions.Match(request) {
		l.wrote.Store(true)
	}
	if !l.wrote.Load() || !endsTransaction.Match(request) {
		return
	}
	l.wrote.Store(false)
	if left := p.loseCommits.Load(); left > 0 && p.loseCommits.CompareAndSwap(left, left-1) {
		l.mute.Store(true)
	}
}

// relay copies until either side fails or pass refuses a read.
func relay(l *link, from, to net.Conn, pass func([]byte) bool) {
	defer l.close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if n > 0 && !l.silent.Load() {
			if !pass(buffer[:n]) {
				return
			}
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
		if err != nil {
			return
		}
	}
}
