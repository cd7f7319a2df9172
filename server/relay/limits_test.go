package main

import (
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"
)

func TestOrigins(t *testing.T) {
	listed := []string{"HTTPS://Example.org:443/", "http://example.org:8080", "app://mctiny"}
	for _, c := range []struct {
		list            []string
		allowed, denied []string
	}{
		{nil,
			[]string{"", "http://localhost:5173", "https://127.0.0.2", "http://[::1]:80", "http://app.localhost"},
			[]string{"null", "https://example.org", "http://localhost.example.org", "http://127.0.0.1.example.org",
				"http://localhost@example.org", "http://notlocalhost", "file://"}},
		{listed,
			[]string{"", "https://example.org", "http://example.org:8080", "app://mctiny"},
			[]string{"http://example.org", "https://example.org:8080", "https://a.example.org", "http://localhost", "*"}},
		{[]string{"*"}, []string{"", "null", "https://example.org"}, nil},
	} {
		list, err := parseOrigins(c.list)
		check(t, err)
		for _, origin := range c.allowed {
			equal(t, "allows "+origin, list.allows(origin), true)
		}
		for _, origin := range c.denied {
			equal(t, "allows "+origin, list.allows(origin), false)
		}
	}
}

func TestOriginNotAllowed(t *testing.T) {
	onEachTransport(t, func(t *testing.T, via transport) {
		r := start(t, "--origin", "https://example.org")
		c := r.connect(via, "/", "Origin", "https://example.com")
		c.writeBehind(queries(512, maxDatagram)) // as a real client would, before it reads
		c.expectRefusal(codeOriginNotAllowed, "https://example.com")
		r.connect(via, "/", "Origin", strings.Repeat("<", 9000)).expectRefusal(codeOriginNotAllowed, "--origin")
		equal(t, "datagrams at the upstream", r.upstream.received.Load(), 0)
		r.connect(via, "/", "Origin", "https://example.org").ping()
	})
}

func TestConnectionLimits(t *testing.T) {
	for flag, message := range map[string]string{
		"--max-connections":             "the relay is at its limit of 2",
		"--max-connections-per-address": "this address is at the relay's limit of 2",
	} {
		t.Run(flag, func(t *testing.T) {
			onEachTransport(t, func(t *testing.T, via transport) {
				r := start(t, flag, "2")
				first := r.connect(via, "/").ping()
				r.connect(viaWebSocket, "/").ping()
				open := r.metric(labelled("connections", "transport", via))
				r.connect(via, "/").expectRefusal(codeTooManyConnections, message)
				first.close()
				r.waitForMetric(labelled("connections", "transport", via), open-1)
				r.connect(via, "/").ping()
			})
		})
	}
}

func TestQuotaGroupsAddresses(t *testing.T) {
	q := newQuota(100, 1)
	for _, c := range []struct {
		peer string
		fits bool
	}{
		{"192.0.2.1:1", true}, {"192.0.2.1:2", false}, {"[::ffff:192.0.2.1]:3", false}, {"192.0.2.2:1", true},
		{"[2001:db8::1]:1", true}, {"[2001:db8::2]:1", false}, {"[2001:db8:0:1::1]:1", true},
	} {
		_, refused := q.take(parsePeer(c.peer))
		equal(t, c.peer+" fits", refused == nil, c.fits)
	}

	q = newQuota(1, 1)
	release, _ := q.take(parsePeer("192.0.2.1"))
	release()
	release()
	equal(t, "total", q.total, 0)
	equal(t, "addresses remembered", len(q.byAddress), 0)
}

func TestForwardedForCountsOnlyFromTrustedProxies(t *testing.T) {
	t.Parallel()
	const header = "X-Forwarded-For"
	r := start(t, "--max-connections-per-address", "1", "--trusted-proxy", "127.0.0.0/8")
	r.connect(viaWebSocket, "/", header, "192.0.2.1").ping()
	r.connect(viaWebSocket, "/", header, "192.0.2.2, 127.0.0.9").ping()
	r.connect(viaWebSocket, "/", header, "192.0.2.3, 192.0.2.1").expectRefusal(codeTooManyConnections, "address")
	r.connect(viaWebTransport, "/", header, "192.0.2.4").ping()
	r.connect(viaWebTransport, "/", header, "192.0.2.5").expectRefusal(codeTooManyConnections, "address")

	request := &http.Request{RemoteAddr: "192.0.2.1:1", Header: http.Header{header: {"192.0.2.2"}}}
	equal(t, "an untrusted peer", r.cfg.trustedProxies.clientAddress(request), netip.MustParseAddr("192.0.2.1"))
}

func (r *testRelay) openSockets() int {
	r.sockets.mu.Lock()
	defer r.sockets.mu.Unlock()
	return r.sockets.total
}

func (r *testRelay) dialTCP() net.Conn {
	socket, err := net.Dial("tcp", r.address.String())
	check(r.t, err)
	r.t.Cleanup(func() { socket.Close() })
	check(r.t, socket.SetDeadline(time.Now().Add(patience)))
	return socket
}

func TestSocketsWithoutSessionsAreLimited(t *testing.T) {
	t.Parallel()
	r := start(t, "--max-connections", "1")
	var held []net.Conn
	for range 2 + spareSockets {
		held = append(held, r.dialTCP())
	}
	_, err := r.dialTCP().Read(make([]byte, 1))
	equal(t, "one TCP connection too many", err, io.EOF)
	_, err = r.openSession("/", nil, r.certificates.hashes()...)
	equal(t, "one QUIC connection too many is refused", err != nil, true)

	for _, socket := range held {
		socket.Close()
	}
	eventually(t, "the sockets are released", func() bool { return r.openSockets() == 0 })
	equal(t, "drops counted", r.metric("connections_dropped_total") >= 2, true)
	r.connect(viaWebTransport, "/").ping().close()
	r.connect(viaWebSocket, "/").close()
	eventually(t, "the sessions' sockets are released", func() bool { return r.openSockets() == 0 })
}

func TestSetupTimeoutClosesOnlyTheUnfinished(t *testing.T) {
	t.Parallel()
	r := startWith(t, func(cfg *config) { cfg.setupTimeout = pastAStall })
	established := []*client{r.connect(viaWebSocket, "/").ping(), r.connect(viaWebTransport, "/").ping()}
	mute := r.dialTCP()
	streamless, err := r.openSession("/", nil, r.certificates.hashes()...)
	check(t, err)

	_, err = io.ReadAll(mute)
	check(t, err)
	eventually(t, "the session without a stream is closed", func() bool { return streamless.Context().Err() != nil })
	for _, c := range established {
		c.ping()
	}
}

func TestByteLimit(t *testing.T) {
	onEachTransport(t, func(t *testing.T, via transport) {
		r := start(t, "--max-bytes", "1020")
		c := r.connect(via, "/")
		check(t, c.exchange(10, 100))
		c.writeBehind(queries(512, 100))
		c.expectRefusal(codeByteLimit, "1020 bytes")
		equal(t, "datagrams at the upstream", r.upstream.received.Load(), 10)

		c = r.connect(via, "/")
		c.write(make([]byte, 1022)) // No-ops count too.
		c.expectRefusal(codeByteLimit, "1020 bytes")
	})
}

func TestFrameTooLarge(t *testing.T) {
	onEachTransport(t, func(t *testing.T, via transport) {
		r := start(t)
		for message, frames := range map[string][]byte{"1233": queries(1, maxDatagram+1), "32769": {0x80, 1, 0}} {
			c := r.connect(via, "/")
			c.write(frames)
			c.expectRefusal(codeFrameTooLarge, message)
		}
		equal(t, "datagrams at the upstream", r.upstream.received.Load(), 0)

		c := start(t, "--max-frame", "100").connect(via, "/")
		check(t, c.exchange(1, 100))
		c.write(queries(1, 101))
		c.expectRefusal(codeFrameTooLarge, "at most 100")
	})
}

func TestIdle(t *testing.T) {
	onEachTransport(t, func(t *testing.T, via transport) {
		r := start(t, "--idle-timeout", pastAStall.String())
		busy, idle := r.connect(via, "/").ping(), r.connect(via, "/").ping()
		eventually(t, "one is closed", func() bool {
			busy.write([]byte{0, 0})
			return r.metrics.refusals[codeIdle].Load() > 0
		})
		idle.expectRefusal(codeIdle, pastAStall.String())
		busy.ping()
	})
}
