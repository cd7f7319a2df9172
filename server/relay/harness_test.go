package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/quic-go/webtransport-go"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = time.Minute

// pastAStall is for a timeout that a test waits for, and that a stall of this process must not bring on.
const pastAStall = 5 * time.Second

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func onEachTransport(t *testing.T, test func(*testing.T, transport)) {
	t.Parallel()
	for _, via := range transports {
		t.Run(string(via), func(t *testing.T) {
			t.Parallel()
			test(t, via)
		})
	}
}

// junk starts a datagram that the mock upstream ignores.
const junk = 0xff

func query(number, size int) []byte {
	datagram := bytes.Repeat([]byte{byte(number)}, size)
	copy(datagram, binary.BigEndian.AppendUint32(nil, uint32(number)))
	return datagram
}

func queries(count, size int) (frames []byte) {
	for i := range count {
		frames = appendFrame(frames, query(i, size))
	}
	return frames
}

func junkFrames(count int) []byte {
	return bytes.Repeat(appendFrame(nil, bytes.Repeat([]byte{junk}, maxDatagram)), count)
}

// mockUpstream echoes every datagram but junk, from a socket with the default buffer.
type mockUpstream struct {
	socket   *net.UDPConn
	received atomic.Int64
	paused   sync.Mutex // holding it stalls the server
}

func startUpstream(t testing.TB, address string) *mockUpstream {
	socket, err := net.ListenPacket("udp", address)
	check(t, err)
	t.Cleanup(func() { socket.Close() })
	m := &mockUpstream{socket: socket.(*net.UDPConn)}
	go func() {
		buffer := make([]byte, 2048)
		for {
			n, peer, err := m.socket.ReadFromUDP(buffer)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			m.paused.Lock()
			m.received.Add(1)
			m.paused.Unlock()
			if err == nil && buffer[0] != junk {
				_, _ = m.socket.WriteToUDP(buffer[:n], peer)
			}
		}
	}()
	return m
}

func (m *mockUpstream) address() string { return m.socket.LocalAddr().String() }

// testRelay is a running relay with a mock upstream at /.
type testRelay struct {
	*relay
	t        testing.TB
	upstream *mockUpstream
	stop     func()
}

func start(t testing.TB, args ...string) *testRelay {
	// Nothing is written off, so that a loaded machine cannot make the window lose a datagram.
	return startWith(t, func(cfg *config) { cfg.replyTimeout = patience }, args...)
}

func startWith(t testing.TB, adjust func(*config), args ...string) *testRelay {
	upstream := startUpstream(t, "127.0.0.1:0")
	cfg, err := parseArguments(append([]string{"--listen", "127.0.0.1:0", "--upstream", upstream.address()}, args...))
	check(t, err)
	cfg.lingerTime = pastAStall
	adjust(&cfg)
	r, err := startRelay(cfg, log.New(t.Output(), "", 0))
	check(t, err)
	stop := sync.OnceFunc(r.stop)
	t.Cleanup(stop)
	return &testRelay{r, t, upstream, stop}
}

// httpClient trusts only the certificate that the relay serves at this moment.
func (r *testRelay) httpClient() *http.Client {
	return &http.Client{Timeout: patience, Transport: &http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   pinning(certificateHash(r.certificates.current())),
	}}
}

func (r *testRelay) get(path string) (*http.Response, string) {
	r.t.Helper()
	response, err := r.httpClient().Get(r.url() + path[1:])
	check(r.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(r.t, err)
	return response, string(body)
}

func (r *testRelay) discover() (document discovery) {
	_, body := r.get(discoveryPath)
	check(r.t, json.Unmarshal([]byte(body), &document))
	return document
}

func (r *testRelay) metric(series string) float64 {
	r.t.Helper()
	_, body := r.get(metricsPath)
	for line := range strings.Lines(body) {
		if text, found := strings.CutPrefix(line, metricPrefix+series+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			check(r.t, err)
			return value
		}
	}
	r.t.Fatalf("no metric %s in:\n%s", series, body)
	return 0
}

func (r *testRelay) waitForMetric(series string, want float64) {
	r.t.Helper()
	eventually(r.t, fmt.Sprintf("%s is %v", series, want), func() bool { return r.metric(series) == want })
}

func labelled[Label ~string](name, key string, label Label) string {
	return fmt.Sprintf("%s{%s=%q}", name, key, label)
}

// pinning checks a certificate as a browser does with serverCertificateHashes.
func pinning(hashes ...string) *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		sum := sha256.Sum256(state.PeerCertificates[0].Raw)
		if !slices.Contains(hashes, hex.EncodeToString(sum[:])) {
			return errors.New("the certificate is not pinned")
		}
		return nil
	}}
}

type client struct {
	t      testing.TB
	conn   io.Writer
	reader *bufio.Reader
	close  func()
}

func newClient(t testing.TB, stream net.Conn, close func()) *client {
	t.Cleanup(close)
	check(t, stream.SetDeadline(time.Now().Add(patience)))
	return &client{t, stream, bufio.NewReader(stream), close}
}

// connect opens a connection. The header is given as names and values in turn.
func (r *testRelay) connect(via transport, path string, header ...string) *client {
	r.t.Helper()
	fields := http.Header{}
	for pair := range slices.Chunk(header, 2) {
		fields.Add(pair[0], pair[1])
	}
	if via == viaWebTransport {
		c, err := r.connectWebTransport(path, fields, certificateHash(r.certificates.current()))
		check(r.t, err)
		return c
	}
	conn, _, err := websocket.Dial(r.t.Context(), r.url()+path[1:],
		&websocket.DialOptions{HTTPHeader: fields, HTTPClient: r.httpClient()})
	check(r.t, err)
	stream := websocket.NetConn(context.Background(), conn, websocket.MessageBinary)
	return newClient(r.t, stream, func() { conn.CloseNow() })
}

func (r *testRelay) openSession(path string, header http.Header, hashes ...string) (*webtransport.Session, error) {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	dialer := &webtransport.Transport{TLSClientConfig: pinning(hashes...)}
	_, session, err := dialer.Dial(ctx, "https://"+r.address.String()+path, header)
	return session, err
}

func (r *testRelay) connectWebTransport(path string, header http.Header, hashes ...string) (*client, error) {
	session, err := r.openSession(path, header, hashes...)
	if err != nil {
		return nil, err
	}
	stream, err := session.OpenStreamSync(r.t.Context())
	if err != nil {
		return nil, err
	}
	c := newClient(r.t, sessionConn{stream, session}, func() { _ = session.CloseWithError(0, "") })
	c.write(nil) // The relay learns of a stream with its first write.
	return c, nil
}

type sessionConn struct {
	*webtransport.Stream
	session *webtransport.Session
}

func (s sessionConn) LocalAddr() net.Addr  { return s.session.LocalAddr() }
func (s sessionConn) RemoteAddr() net.Addr { return s.session.RemoteAddr() }

func (c *client) write(frames []byte) {
	c.t.Helper()
	_, err := c.conn.Write(frames)
	check(c.t, err)
}

// writeBehind writes without waiting for the relay to take it all.
func (c *client) writeBehind(frames []byte) {
	go func() { _, _ = c.conn.Write(frames) }()
}

// read returns the next datagram, or a *refusal as the error.
func (c *client) read() ([]byte, error) {
	var header uint16
	if err := binary.Read(c.reader, binary.BigEndian, &header); err != nil {
		return nil, err
	}
	body := make([]byte, header&^errorFlag)
	if _, err := io.ReadFull(c.reader, body); err != nil {
		return nil, err
	}
	if len(body) > maxDatagram {
		return nil, fmt.Errorf("a frame of %d bytes", len(body))
	}
	if header&errorFlag == 0 {
		return body, nil
	}
	refused := &refusal{}
	if err := json.Unmarshal(body, refused); err != nil {
		return nil, err
	}
	return nil, refused
}

// readEchoes expects the replies to queries(count, size), in any order.
func (c *client) readEchoes(count, size int) error {
	seen := map[int]bool{}
	for len(seen) < count {
		reply, err := c.read()
		if err != nil {
			return fmt.Errorf("after %d replies: %w", len(seen), err)
		}
		number := int(binary.BigEndian.Uint32(reply))
		if seen[number] || number >= count || !bytes.Equal(reply, query(number, size)) {
			return fmt.Errorf("reply %d is repeated or damaged", number)
		}
		seen[number] = true
	}
	return nil
}

func (c *client) exchange(count, size int) error {
	c.writeBehind(queries(count, size))
	return c.readEchoes(count, size)
}

func (c *client) ping() *client {
	c.t.Helper()
	check(c.t, c.exchange(1, 32))
	return c
}

// expectRefusal skips replies, checks the error and that the stream ends there, and hangs up.
func (c *client) expectRefusal(code refusalCode, mentioning string) {
	c.t.Helper()
	var err error
	for err == nil {
		_, err = c.read()
	}
	refused, ok := errors.AsType[*refusal](err)
	if !ok || refused.Code != code || !strings.Contains(refused.Message, mentioning) {
		c.t.Fatalf("got %#v (%v), want %s mentioning %q", err, err, code, mentioning)
	}
	if extra, err := c.read(); err == nil {
		c.t.Fatalf("%d bytes after the error", len(extra))
	}
	c.close()
}
