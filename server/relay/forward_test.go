package main

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestBurstCrossesWithoutLoss(t *testing.T) {
	onEachTransport(t, func(t *testing.T, via transport) {
		r := start(t)
		check(t, r.connect(via, "/").exchange(975, maxDatagram))
		equal(t, "datagrams at the upstream", r.upstream.received.Load(), 975)
	})
}

func TestBurstCrossesWithoutOffload(t *testing.T) {
	t.Parallel()
	check(t, start(t, "--no-offload").connect(viaWebSocket, "/").exchange(975, maxDatagram))
}

func TestLongSessionFitsTheDefaults(t *testing.T) {
	check(t, start(t).connect(viaWebSocket, "/").exchange(20_000, maxDatagram))
}

// The two heavy tests run alone, so that they cannot make the others miss a timeout.
func TestTwoHundredClientsFitTheDefaults(t *testing.T) {
	for _, via := range transports {
		t.Run(string(via), func(t *testing.T) { serveTwoHundredClients(t, via) })
	}
}

func serveTwoHundredClients(t *testing.T, via transport) {
	r := start(t)
	clients := make([]*client, 200)
	for i := range clients {
		clients[i] = r.connect(via, "/").ping()
	}
	var all sync.WaitGroup
	for i, c := range clients {
		// Each has a size of its own, so a reply sent to the wrong client shows.
		all.Go(func() {
			if err := c.exchange(40, maxDatagram-i); err != nil {
				t.Errorf("client %d: %v", i, err)
			}
		})
	}
	all.Wait()

	for _, c := range clients {
		c.write(queries(8, maxDatagram))
		c.close() // while replies are on their way
	}
	r.waitForMetric(labelled("connections", "transport", via), 0)
	eventually(t, "every socket is released", func() bool { return r.openSockets() == 0 })
}

func TestWriteBoundariesMeanNothing(t *testing.T) {
	onEachTransport(t, func(t *testing.T, via transport) {
		r := start(t)
		c := r.connect(via, "/")
		for _, b := range bytes.Join([][]byte{{0, 0}, queries(3, 5), {0, 0}}, nil) {
			c.write([]byte{b})
		}
		check(t, c.readEchoes(3, 5))
		equal(t, "datagrams at the upstream", r.upstream.received.Load(), 3)
	})
}

func TestPathsChooseUpstreams(t *testing.T) {
	onEachTransport(t, func(t *testing.T, via transport) {
		other := startUpstream(t, "127.0.0.1:0")
		r := start(t, "--upstream", "eu-1="+other.address())
		r.connect(via, "/eu-1").ping()
		r.connect(via, "/eu-1/").ping()
		r.connect(via, "/?upstream="+other.address()).ping()
		r.connect(via, "/"+other.address()).expectRefusal(codeUnknownUpstream, other.address())
		equal(t, "datagrams at /eu-1", other.received.Load(), 2)
		equal(t, "datagrams at /", r.upstream.received.Load(), 1)
	})
}

func TestOnlyTheUpstreamsProperRepliesAreRelayed(t *testing.T) {
	t.Parallel()
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	defer server.Close()
	check(t, server.SetDeadline(time.Now().Add(patience)))
	r := start(t, "--upstream", "raw="+server.LocalAddr().String())
	c := r.connect(viaWebSocket, "/raw")
	c.write(queries(1, 8))
	_, link, err := server.ReadFrom(make([]byte, 8))
	check(t, err)

	_, err = r.upstream.socket.WriteTo([]byte("a stranger"), link)
	check(t, err)
	for _, reply := range [][]byte{{}, make([]byte, maxDatagram+1), query(0, 8)} {
		_, err = server.WriteTo(reply, link)
		check(t, err)
	}
	check(t, c.readEchoes(1, 8))
}

func TestStalledUpstreamPushesBackOnAllClients(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.upstream.paused.Lock()
	var clients []*client
	for _, via := range []transport{viaWebSocket, viaWebTransport, viaWebSocket} {
		c := r.connect(via, "/")
		c.writeBehind(queries(512, maxDatagram))
		clients = append(clients, c)
	}
	sent := labelled("upstream_datagrams_sent_total", "upstream", "/")
	r.waitForMetric(sent, bufferShare)
	time.Sleep(50 * time.Millisecond)
	equal(t, "datagrams sent during the stall", r.metric(sent), bufferShare)

	r.upstream.paused.Unlock()
	for _, c := range clients {
		check(t, c.readEchoes(512, maxDatagram))
	}
}

func TestJunkDoesNotBlockOthers(t *testing.T) {
	onEachTransport(t, func(t *testing.T, via transport) {
		r := start(t) // where junk never ages out
		r.connect(via, "/").writeBehind(junkFrames(512))
		eventually(t, "the junk is in flight", func() bool { return r.upstream.received.Load() == bufferShare-silentShare })
		check(t, r.connect(via, "/").exchange(975, maxDatagram))
	})
}

func TestUnansweredDatagramsAgeOut(t *testing.T) {
	t.Parallel()
	r := startWith(t, func(*config) {})
	c := r.connect(viaWebSocket, "/")
	c.write(junkFrames(bufferShare + 1))
	c.ping()
}

func TestUpstreamRestarts(t *testing.T) {
	onEachTransport(t, func(t *testing.T, via transport) {
		r := startWith(t, func(*config) {})
		c := r.connect(via, "/").ping()

		// Once connected elsewhere, the port refuses the relay but cannot go to another test.
		address := r.upstream.socket.LocalAddr().(*net.UDPAddr)
		r.upstream.socket.Close()
		placeholder, err := net.DialUDP("udp", address, net.UDPAddrFromAddrPort(r.address.AddrPort()))
		check(t, err)
		c.write(junkFrames(10))
		failures := labelled("upstream_socket_errors_total", "upstream", "/")
		eventually(t, "the port is found closed", func() bool { return r.metric(failures) > 0 })
		time.Sleep(100 * time.Millisecond)
		if count := r.metric(failures); count > 10 {
			t.Fatalf("%v errors for 10 datagrams", count)
		}

		placeholder.Close()
		startUpstream(t, address.String())
		c.ping()
	})
}

func TestClientThatLeavesASilentUpstreamIsNoticed(t *testing.T) {
	t.Parallel()
	r := startWith(t, func(cfg *config) { cfg.replyTimeout = 2 * time.Millisecond })
	c := r.connect(viaWebSocket, "/").ping()
	c.write(junkFrames(200))
	c.close()
	r.waitForMetric(labelled("connections", "transport", viaWebSocket), 0)
}

func TestClientThatNeverReadsIsStoppedThenClosed(t *testing.T) {
	onEachTransport(t, func(t *testing.T, via transport) {
		r := start(t, "--idle-timeout", pastAStall.String())
		c := r.connect(via, "/").ping()
		frames := queries(50, maxDatagram)
		var err error
		for written := 0; err == nil; written += len(frames) {
			if written > 64<<20 {
				t.Fatal("the relay keeps reading")
			}
			_, err = c.conn.Write(frames)
			if r.metrics.refusals[codeIdle].Load() > 0 {
				break // From here on the relay discards.
			}
		}
		equal(t, "idle errors", r.metric(labelled("errors_total", "code", codeIdle)), 1)
		equal(t, "dropped", r.metric(labelled("upstream_datagrams_dropped_total", "upstream", "/")), 0)
		r.stop() // returns only once the connection is gone
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestOutboxBatchesAndIsBounded(t *testing.T) {
	o := newOutbox()
	accepted := 0
	for o.add(query(accepted, 140), true) {
		accepted++
	}
	equal(t, "replies held", accepted, dropSize/142)
	o.close([]byte("last"))

	var writes atomic.Int64
	var got bytes.Buffer
	check(t, o.writeTo(writerFunc(func(p []byte) (int, error) {
		writes.Add(1)
		return got.Write(p)
	})))
	equal(t, "writes", writes.Load(), 1)
	equal(t, "bytes", got.String(), string(queries(accepted, 140))+"last")
}

func TestOutboxDoesNotWaitForLostReplies(t *testing.T) {
	o := newOutbox()
	o.add(query(0, 140), true)
	err := o.writeTo(writerFunc(func([]byte) (int, error) { return 0, io.ErrClosedPipe }))
	equal(t, "a write was tried", errors.Is(err, io.ErrClosedPipe), true)
}

// BenchmarkExchange echoes as many full datagrams as an exchange has, on an open connection.
func BenchmarkExchange(b *testing.B) {
	for _, via := range transports {
		b.Run(string(via), func(b *testing.B) {
			c := start(b).connect(via, "/")
			for b.Loop() {
				check(b, c.exchange(971, maxDatagram))
			}
		})
	}
}
