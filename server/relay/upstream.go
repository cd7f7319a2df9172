package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A silent flow's datagrams are dropped after this many reply timeouts in the queue. Otherwise a
	// dead upstream would keep the relay from reading far enough to see that a client has left.
	silentPatience = 10
	// Room for the replies to a large window. The system may grant less.
	replySocketBuffer = 1 << 20
)

// An upstream is one configured UDP server, and the window that its clients share.
type upstream struct {
	path    string
	address *net.UDPAddr

	datagramsSent, bytesSent         atomic.Int64
	datagramsReceived, bytesReceived atomic.Int64
	datagramsDropped, socketErrors   atomic.Int64

	// mu is held while sending, so that datagrams leave in the order that the window numbers them.
	mu       sync.Mutex
	window   window
	links    map[*flow]*link
	timerSet bool
}

func newUpstream(cfg upstreamConfig, replyTimeout time.Duration) (*upstream, error) {
	address, err := net.ResolveUDPAddr("udp", cfg.address)
	if err != nil {
		return nil, fmt.Errorf("--upstream %s: %w", cfg.address, err)
	}
	return &upstream{
		path:    cfg.path,
		address: address,
		window:  window{replyTimeout: replyTimeout, loopback: address.IP.IsLoopback()},
		links:   map[*flow]*link{},
	}, nil
}

// A link is one client's way to an upstream. Its socket is its own, which tells whose a reply is,
// and is connected, so that it talks to nobody else.
type link struct {
	upstream *upstream
	socket   *net.UDPConn
	sent     chan struct{} // signals that the batch has gone

	// Guarded by upstream.mu.
	flow  flow
	batch [][]byte
}

func (u *upstream) openLink() (*link, error) {
	socket, err := net.DialUDP("udp", nil, u.address)
	if err != nil {
		u.socketErrors.Add(1)
		return nil, err
	}
	_ = socket.SetReadBuffer(replySocketBuffer)
	l := &link{upstream: u, socket: socket, sent: make(chan struct{}, 1)}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.links[&l.flow] = l
	return l, nil
}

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
	buffer := make([]byte, maxDatagram+1)
	for {
		n, err := l.socket.Read(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// The upstream is down, and the client will retransmit. The pause rules out a busy loop.
			u.socketErrors.Add(1)
			time.Sleep(time.Millisecond)
			continue
		}
		u.datagramsReceived.Add(1)
		u.bytesReceived.Add(int64(n))

		u.mu.Lock()
		u.window.replied(&l.flow, time.Now())
		u.pump()
		more := len(l.flow.unanswered) > 0
		u.mu.Unlock()

		if n == 0 || n > maxDatagram || !deliver(buffer[:n], more) {
			u.datagramsDropped.Add(1)
		}
	}
}

// pump sends all that the window allows. The caller holds mu.
func (u *upstream) pump() {
	for {
		f, count := u.window.grant(time.Now())
		if f == nil {
			break
		}
		l := u.links[f]
		for _, datagram := range l.batch[:count] {
			l.write(datagram)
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

func (l *link) write(datagram []byte) {
	// An error may be an earlier datagram's ICMP message, reported instead of sending this one.
	for range 2 {
		if _, err := l.socket.Write(datagram); err == nil {
			l.upstream.datagramsSent.Add(1)
			l.upstream.bytesSent.Add(int64(len(datagram)))
			return
		}
		l.upstream.socketErrors.Add(1)
	}
	l.upstream.datagramsDropped.Add(1)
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
