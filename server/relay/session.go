package main

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// How long a client has to read its last frames and hang up. Closing sooner would discard them.
	lingerTime = time.Second
	// When the relay stops, a connection this quiet is taken to have no exchange under way.
	quietTime = 500 * time.Millisecond
)

// A clientStream is a WebTransport stream or a WebSocket, as bytes.
type clientStream interface {
	io.ReadWriter
	// finish ends the relay's direction in good order and waits for the client to hang up.
	finish()
	// abort drops the connection and unblocks the other methods.
	abort()
}

// A session relays one client's stream over one link.
type session struct {
	cfg    *config
	stream clientStream
	link   *link
	outbox *outbox

	started  time.Time
	activeAt atomic.Int64 // as a time.Duration since started
}

func newSession(cfg *config, stream clientStream, link *link) *session {
	return &session{cfg: cfg, stream: stream, link: link, outbox: newOutbox(), started: time.Now()}
}

// run relays until the client leaves or is refused. It calls ended, with the refusal or nil,
// before the client can learn of the end, and returns once the connection is closed.
func (s *session) run(stopping <-chan struct{}, ended func(*refusal)) {
	ctx, end := context.WithCancelCause(context.Background())
	var workers sync.WaitGroup
	written := make(chan struct{})
	workers.Go(func() {
		end(s.forwardQueries(ctx))
		s.link.close()
		discard(s.stream)
	})
	go s.link.receive(func(reply []byte, more bool) bool {
		s.markActive()
		return s.outbox.add(reply, more)
	})
	workers.Go(func() {
		end(s.outbox.writeTo(s.stream))
		close(written)
	})

	end(s.watch(ctx, stopping))
	reason, refused := errors.AsType[*refusal](context.Cause(ctx))
	ended(reason)
	hangUp(s.stream, func() {
		if refused {
			s.outbox.close(reason.frame())
		} else {
			s.outbox.close(nil)
		}
		<-written
	})
	workers.Wait()
}

func (s *session) forwardQueries(ctx context.Context) error {
	frames := newFrameReader(s.stream, s.cfg.maxFrame, s.cfg.maxBytes)
	for {
		datagrams, err := frames.next()
		s.markActive()
		s.outbox.waitForRoom()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if len(datagrams) > 0 {
			s.link.send(ctx, datagrams)
		}
		if err != nil {
			return err
		}
	}
}

// watch returns when ctx ends, or with the refusal that time or a stop calls for.
func (s *session) watch(ctx context.Context, stopping <-chan struct{}) error {
	allowed := s.cfg.idleTimeout
	reason := refuse(codeIdle, "nothing moved on the connection for %v; connect again", allowed)
	var drained <-chan time.Time
	for {
		left := allowed - (time.Since(s.started) - time.Duration(s.activeAt.Load()))
		if left <= 0 {
			return reason
		}
		select {
		case <-time.After(left):
		case <-stopping:
			stopping, drained = nil, time.After(s.cfg.drainTimeout)
			allowed, reason = min(allowed, quietTime), errShuttingDown
		case <-drained:
			return reason
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *session) markActive() { s.activeAt.Store(int64(time.Since(s.started))) }

// turnAway refuses a client that never got a session.
func turnAway(stream clientStream, reason *refusal) {
	go discard(stream)
	hangUp(stream, func() { _, _ = stream.Write(reason.frame()) })
}

// hangUp runs flush and closes the connection, all within lingerTime.
func hangUp(stream clientStream, flush func()) {
	deadline := time.AfterFunc(lingerTime, stream.abort)
	defer deadline.Stop()
	flush()
	stream.finish()
	stream.abort()
}

// discard keeps a departing client's writes moving, so that it gets to read why it must go.
func discard(stream clientStream) { _, _ = io.Copy(io.Discard, stream) }
