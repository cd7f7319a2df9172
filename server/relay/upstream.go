package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// A silent flow's datagrams are dropped after this many reply timeouts in the queue. Otherwise a
// dead upstream would keep the relay from reading far enough to see that a client has left.
const silentPatience = 10

// An upstream is one configured server, and the window that its clients' datagrams share.
type upstream struct {
	path    string
	name    *name
	offload bool

	datagramsSent, bytesSent         atomic.Int64
	datagramsReceived, bytesReceived atomic.Int64
	datagramsDropped, socketErrors   atomic.Int64
	carriers                         atomic.Int64

	// mu is held while sending, so that datagrams leave in the order that the window numbers them.
	mu       sync.Mutex
	window   window
	links    map[*flow]*link
	timerSet bool
}

func newUpstream(configured upstreamConfig, cfg *config, logger *log.Logger) (*upstream, error) {
	u := &upstream{
		path:    configured.path,
		offload: !cfg.noOffload,
		window:  window{replyTimeout: cfg.replyTimeout},
		links:   map[*flow]*link{},
	}
	var err error
	u.name, err = resolveName(configured.address, cfg, func(address netip.AddrPort) {
		logger.Printf("%s has moved to %v", configured.address, address)
		u.forgetPath(address)
	})
	if err != nil {
		return nil, fmt.Errorf("--upstream %s: %w", configured.address, err)
	}
	u.forgetPath(u.name.address())
	return u, nil
}

func (u *upstream) forgetPath(address netip.AddrPort) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.window.loopback, u.window.roundTrip, u.window.pathShare = address.Addr().IsLoopback(), 0, 0
}

// A link is one client's way to an upstream. Its socket is its own, which tells whose a reply is,
// and is connected, so that it talks to nobody else.
type link struct {
	upstream *upstream
	address  netip.AddrPort
	socket   *datagramSocket
	sent     chan struct{} // signals that the batch has gone

	// Guarded by upstream.mu.
	flow  flow
	batch [][]byte
}

func (u *upstream) openLink() (*link, error) {
	address := u.name.address()
	socket, err := dialDatagrams(address, u.offload)
	if err != nil {
		u.socketErrors.Add(1)
		u.name.doubt()
		return nil, err
	}
	l := &link{upstream: u, address: address, socket: socket, sent: make(chan struct{}, 1)}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.links[&l.flow] = l
	return l, nil
}

// errUpstreamMoved is no refusal: a client whose connection just ends makes another.
var errUpstreamMoved = errors.New("the upstream has a new address")

func (l *link) isStale() bool { return l.address != l.upstream.name.address() }

// close must not be called during send.
func (l *link) close() {
	u := l.upstream
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.links, &l.flow)
	var delay time.Duration
	if len(l.flow.unanswered) > 0 {
		delay = u.window.timeout() // The last replies still make room for other clients.
	}
	time.AfterFunc(delay, func() { l.socket.Close() })
}

// send blocks until the window has let the datagrams go, which is what pushes back on the client.
func (l *link) send(ctx context.Context, datagrams [][]byte) {
	u := l.upstream
	u.mu.Lock()
	l.batch = datagrams
	u.window.enqueue(&l.flow, len(datagrams))
	u.pump()
	patience := time.NewTicker(silentPatience * u.window.replyTimeout)
	u.mu.Unlock()
	defer patience.Stop()

	for {
		select {
		case <-l.sent:
			return
		case <-ctx.Done():
		case <-patience.C:
		}
		u.mu.Lock()
		if len(l.batch) > 0 && (ctx.Err() != nil || l.flow.silent) {
			u.datagramsDropped.Add(int64(len(l.batch)))
			u.window.withdraw(&l.flow)
			l.batch = nil
			l.sent <- struct{}{}
		}
		u.mu.Unlock()
	}
}

// receive passes each reply to deliver, with whether more are expected, until the link closes.
func (l *link) receive(deliver func(reply []byte, more bool) bool) {
	u := l.upstream
	var run runTracker
	for {
		replies, err := l.socket.read()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// The upstream is down, and the client will retransmit. The pause rules out a busy loop.
			u.socketErrors.Add(1)
			time.Sleep(time.Millisecond)
			continue
		}

		now := time.Now()
		u.mu.Lock()
		for _, reply := range replies {
			if !run.continues(reply) {
				u.window.replied(&l.flow, now)
			}
		}
		u.pump()
		more := len(l.flow.unanswered) > 0
		u.mu.Unlock()

		for i, reply := range replies {
			u.datagramsReceived.Add(1)
			u.bytesReceived.Add(int64(len(reply)))
			if len(reply) == 0 || len(reply) > maxDatagram || !deliver(reply, more || i < len(replies)-1) {
				u.datagramsDropped.Add(1)
			}
		}
	}
}

// A runTracker notices the blocks that answer one read. They are full datagrams that end alike, in the
// read's handle and a nonce, but for the nonce's last two bytes.
type runTracker struct{ last [30]byte }

func (r *runTracker) continues(reply []byte) bool {
	if len(reply) != maxDatagram {
		return false
	}
	ending := [30]byte(reply[maxDatagram-32:])
	same := ending == r.last
	r.last = ending
	return same
}

// pump sends all that the window allows. The caller holds mu.
func (u *upstream) pump() {
	for {
		f, count := u.window.grant(time.Now())
		if f == nil {
			break
		}
		l := u.links[f]
		l.write(l.batch[:count])
		if f.silent {
			u.name.doubt()
		}
		if l.batch = l.batch[count:]; len(l.batch) == 0 {
			l.sent <- struct{}{}
		}
	}
	// Without replies, only time can make room.
	if len(u.window.waiting) > 0 && !u.timerSet {
		u.timerSet = true
		time.AfterFunc(u.window.replyTimeout/4, func() {
			u.mu.Lock()
			defer u.mu.Unlock()
			u.timerSet = false
			u.pump()
		})
	}
}

func (l *link) write(datagrams [][]byte) {
	u := l.upstream
	for len(datagrams) > 0 {
		count, err := l.socket.write(datagrams)
		if err != nil {
			// It may be an earlier datagram's ICMP message, reported instead of sending these.
			u.socketErrors.Add(1)
			count, err = l.socket.write(datagrams)
		}
		if err != nil {
			u.socketErrors.Add(1)
			u.datagramsDropped.Add(int64(count))
		} else {
			u.datagramsSent.Add(int64(count))
			for _, datagram := range datagrams[:count] {
				u.bytesSent.Add(int64(len(datagram)))
			}
		}
		datagrams = datagrams[count:]
	}
}

type windowState struct {
	limit, inFlight int
	roundTrip       time.Duration
}

func (u *upstream) windowState() windowState {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.window.expireAll(time.Now())
	return windowState{u.window.limit(), u.window.inFlight(), u.window.roundTrip}
}
