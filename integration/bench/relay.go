package main

import (
	"bytes"
	"net"
	"regexp"
	"sync/atomic"
	"time"
)

// relay is a proxy on loopback that delays all that passes, and counts it.
type relay struct {
	net.Listener
	target string
	delay  time.Duration
	// trips counts the requests that follow an answer, commits the COMMITs, and batches the saved positions.
	trips, commits, batches atomic.Int64
	// tripsAtWarm and tripsAtLast are the trips when the batch warmUp and the latest one were saved.
	tripsAtWarm, tripsAtLast atomic.Int64
	// connections counts those that are open.
	connections atomic.Int64
}

func newRelay(target string, delay time.Duration) (*relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &relay{Listener: listener, target: target, delay: delay}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client)
		}
	}()
	return r, nil
}

func (r *relay) serve(client net.Conn) {
	server, err := net.Dial("tcp", r.target)
	if err != nil {
		_ = client.Close()
		return
	}
	r.connections.Add(1)
	defer r.connections.Add(-1)
	var waiting atomic.Bool
	go r.pass(server, client, func([]byte) { waiting.Store(false) })
	r.pass(client, server, func(request []byte) {
		if !waiting.Swap(true) {
			r.trips.Add(1)
		}
		// Both are at the end of a message, which may be long.
		end := request[max(0, len(request)-4096):]
		if endsTransaction.Match(end) {
			r.commits.Add(1)
		}
		if savesPositions.Match(end) {
			r.tripsAtLast.Store(r.trips.Load())
			if r.batches.Add(1) == warmUp {
				r.tripsAtWarm.Store(r.trips.Load())
			}
		}
	})
}

var (
	savesPositions  = regexp.MustCompile("INSERT INTO [^ ]*spillway_positions")
	endsTransaction = regexp.MustCompile(`COMMIT($|[;\x00])`)
)

// warmUp is how many batches include a member's start.
const warmUp = 8

// tripsPerBatch counts all traffic, but for that of the member's start and end.
func (r *relay) tripsPerBatch() float64 {
	return float64(r.tripsAtLast.Load()-r.tripsAtWarm.Load()) / float64(r.batches.Load()-warmUp)
}

// pass delays each read by the same time, however many are on their way, as a long wire does.
func (r *relay) pass(from, to net.Conn, see func([]byte)) {
	type packet struct {
		data []byte
		due  time.Time
	}
	wire := make(chan packet, 1024)
	defer close(wire)
	go func() {
		defer to.Close()
		for p := range wire {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // the other direction notices a broken link
		}
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		see(buffer[:n])
		wire <- packet{data: bytes.Clone(buffer[:n]), due: time.Now().Add(r.delay)}
	}
}
