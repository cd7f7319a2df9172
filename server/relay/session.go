package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// A clientConn is a WebTransport stream or a WebSocket, as bytes.
type clientConn interface {
	io.ReadWriter
	// finish ends the relay's direction in good order and waits for the client to hang up.
	finish()
	// abort drops the connection and unblocks the other methods.
	abort()
}

// A session relays one client's connection to one upstream: its datagrams, or a stream's carrier.
type session struct {
	cfg      *config
	client   clientConn
	upstream *upstream
	outbox   *outbox

	started  time.Time
	activeAt atomic.Int64 // as a time.Duration since started
}

func newSession(cfg *config, client clientConn, u *upstream) *session {
	return &session{cfg: cfg, client: client, upstream: u, outbox: newOutbox(), started: time.Now()}
}

// run relays until the client leaves or is refused. It calls ended, with the refusal or nil,
// before the client can learn of the end, and returns once the connection is closed.
func (s *session) run(stopping <-chan struct{}, ended func(*refusal)) {
	ctx, end := context.WithCancelCause(context.Background())
	var workers sync.WaitGroup
	written := make(chan struct{})
	workers.Go(func() {
		end(s.forward(ctx, end))
		discard(s.client)
	})
	workers.Go(func() {
		end(s.outbox.writeTo(s.client))
		close(written)
	})

	end(s.watch(ctx, stopping))
	reason, refused := errors.AsType[*refusal](context.Cause(ctx))
	ended(reason)
	hangUp(s.client, s.cfg.lingerTime, func() {
		if refused {
			s.outbox.close(reason.frame())
		} else {
			s.outbox.close(nil)
		}
		<-written
	})
	workers.Wait()
}

// forward reads the first header, which says what the connection is for.
func (s *session) forward(ctx context.Context, end context.CancelCauseFunc) error {
	header := make([]byte, headerSize)
	if _, err := io.ReadFull(s.client, header); err != nil {
		return err
	}
	if binary.BigEndian.Uint16(header) == carrierHeader {
		return s.forwardCarrier(ctx, end)
	}
	return s.forwardDatagrams(ctx, io.MultiReader(bytes.NewReader(header), s.client))
}

func (s *session) forwardDatagrams(ctx context.Context, source io.Reader) error {
	link, err := s.upstream.openLink()
	if err != nil {
		return refuse(codeTooManyConnections, "the relay cannot open another socket to its upstream; try again later")
	}
	defer link.close()
	go link.receive(func(reply []byte, more bool) bool {
		s.markActive()
		return s.outbox.add(reply, more)
	})

	frames := newFrameReader(source, s.cfg.maxFrame, s.cfg.maxBytes)
	for {
		datagrams, err := frames.next()
		s.markActive()
		s.outbox.waitForRoom()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if link.isStale() {
			return errUpstreamMoved
		}
		if len(datagrams) > 0 {
			link.send(ctx, datagrams)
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
			allowed, reason = min(allowed, s.cfg.quietTime), errShuttingDown
		case <-drained:
			return reason
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *session) markActive() { s.activeAt.Store(int64(time.Since(s.started))) }

// hangUp runs flush and closes the connection, all within lingerTime.
func hangUp(client clientConn, lingerTime time.Duration, flush func()) {
	deadline := time.AfterFunc(lingerTime, client.abort)
	defer deadline.Stop()
	flush()
	client.finish()
	client.abort()
}

// discard keeps a departing client's writes moving, so that it gets to read why it must go.
func discard(client clientConn) { _, _ = io.Copy(io.Discard, client) }
