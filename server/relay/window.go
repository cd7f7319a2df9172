package main

import (
	"slices"
	"time"
)

// A window decides when each client's datagrams may go to one upstream, so that together they never
// overflow its socket buffer. It does no I/O and reads no clock.
//
//   - Datagrams are opaque, so a reply is credited to its flow's oldest unanswered datagram.
//     The blocks that answer one read of a file count as one reply.
//   - The upstream reads in order. So a reply also shows that every earlier datagram, of any flow,
//     has left its buffer. Junk and slow requests thus cost nothing while anyone gets answers.
//   - The limit is bufferShare plus what the path itself holds: the rate of replies times the least
//     round trip. Loss never shrinks it below bufferShare, since any client can fake loss.
//   - After a timeout with no progress, all is written off. A flow whose datagrams were written off
//     is silent until its next reply, and the silent flows together get only silentShare.
const (
	bufferShare = 64 // Linux's default buffer holds 92 full datagrams, and frees them a quarter at a time.
	silentShare = 16 // also what any one flow must leave to the others
	turnLength  = 16 // datagrams in a row from one flow, so that its replies come in batches

	maxPathShare = 2048
	hostDelay    = 500 * time.Microsecond // this much of a round trip may be spent in the buffer itself
	maxRoundTrip = 500 * time.Millisecond
)

type window struct {
	replyTimeout time.Duration
	loopback     bool // There is no path, so any delay is a busy machine's and must not widen the window.

	sent       uint64    // datagrams are numbered from 0
	drained    uint64    // those below this number have left the upstream's buffer
	progressAt time.Time // when drained last grew, or the window last left empty
	silentSent []uint64  // the numbers, from drained up, of silent flows' datagrams

	roundTrip time.Duration // the least seen; 0 before the first reply
	pathShare int
	round     round

	waiting []*flow // in order of turn
}

// A flow is one client's part in a window.
type flow struct {
	backlog     int // datagrams waiting to go
	turnUsed    int
	unanswered  []sentDatagram
	silent      bool
	everExpired bool // from then on, a reply may belong to a datagram that is no longer listed
}

// A round lasts until the first datagram sent in it has drained.
type round struct {
	first   uint64
	began   time.Time
	replies int
}

type sentDatagram struct {
	number uint64
	at     time.Time
}

func (w *window) inFlight() int { return int(w.sent - w.drained) }

func (w *window) timeout() time.Duration { return w.replyTimeout + 2*w.roundTrip }

func (w *window) limit() int { return bufferShare + w.pathShare }

// enqueue asks for count datagrams of a flow that has no backlog.
func (w *window) enqueue(f *flow, count int) {
	f.backlog = count
	w.waiting = append(w.waiting, f)
}

// withdraw cancels a flow's backlog.
func (w *window) withdraw(f *flow) {
	f.backlog = 0
	w.waiting = slices.DeleteFunc(w.waiting, func(other *flow) bool { return other == f })
}

// grant returns a flow and how many of its datagrams must now be sent, or nil if none may be.
func (w *window) grant(now time.Time) (*flow, int) {
	w.expireAll(now)
	room := w.limit() - w.inFlight()
	if room <= 0 {
		return nil, 0
	}
	for i, f := range w.waiting {
		w.expireFlow(f, now)
		count := min(f.backlog, turnLength-f.turnUsed, room, w.limit()-silentShare-len(f.unanswered))
		if f.silent {
			count = min(count, silentShare-len(w.silentSent))
		}
		if count <= 0 {
			continue
		}
		w.record(f, count, now)
		if f.backlog == 0 || f.turnUsed == turnLength {
			f.turnUsed = 0
			w.waiting = slices.Delete(w.waiting, i, i+1)
			if f.backlog > 0 {
				w.waiting = append(w.waiting, f)
			}
		}
		return f, count
	}
	return nil, 0
}

func (w *window) record(f *flow, count int, now time.Time) {
	if w.inFlight() == 0 {
		w.progressAt = now
		w.round = round{first: w.sent, began: now}
	}
	f.backlog -= count
	f.turnUsed += count
	for range count {
		f.unanswered = append(f.unanswered, sentDatagram{w.sent, now})
		if f.silent {
			w.silentSent = append(w.silentSent, w.sent)
		}
		w.sent++
	}
}

// replied accounts for one reply to a flow.
func (w *window) replied(f *flow, now time.Time) {
	w.expireFlow(f, now)
	f.silent = false
	if len(f.unanswered) == 0 {
		return
	}
	// Whichever listed datagram was really answered, the sample is not below the true round trip.
	if !f.everExpired {
		w.sampleRoundTrip(now.Sub(f.unanswered[0].at))
	}
	w.drainBelow(f.unanswered[0].number+1, now)
	f.unanswered = f.unanswered[1:]
	w.round.replies++
	if w.drained > w.round.first && !w.loopback {
		w.endRound(now)
	}
}

func (w *window) endRound(now time.Time) {
	onPath := max(w.roundTrip-hostDelay, 0)
	held := time.Duration(w.round.replies) * onPath / max(now.Sub(w.round.began), w.roundTrip, 1)
	w.pathShare = min(int(held), w.inFlight(), maxPathShare)
	w.round = round{first: w.sent, began: now}
}

func (w *window) sampleRoundTrip(sample time.Duration) {
	sample = min(max(sample, time.Nanosecond), maxRoundTrip)
	if w.roundTrip == 0 || sample < w.roundTrip {
		w.roundTrip = sample
	}
}

func (w *window) drainBelow(number uint64, now time.Time) {
	if number <= w.drained {
		return
	}
	w.drained, w.progressAt = number, now
	w.pathShare = min(w.pathShare, w.inFlight()) // So no burst exceeds bufferShare.
	for len(w.silentSent) > 0 && w.silentSent[0] < number {
		w.silentSent = w.silentSent[1:]
	}
}

func (w *window) expireAll(now time.Time) {
	if now.Sub(w.progressAt) >= w.timeout() {
		w.drainBelow(w.sent, now)
	}
}

// expireFlow forgets old datagrams, but not those that may still wait at a slow upstream.
func (w *window) expireFlow(f *flow, now time.Time) {
	for len(f.unanswered) > 0 && f.unanswered[0].number < w.drained && now.Sub(f.unanswered[0].at) >= w.timeout() {
		f.unanswered = f.unanswered[1:]
		f.silent, f.everExpired = true, true
	}
}
