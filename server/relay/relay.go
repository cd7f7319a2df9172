package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"
)

const (
	maxHeaderBytes = 32 << 10 // Browsers send every cookie of the host.
	// Sockets may outnumber sessions twice, plus this: enough to serve the routes and to tell
	// clients over the limit that they are. Beyond that they are closed without a word.
	spareSockets = 64
)

var errShuttingDown = refuse(codeShuttingDown, "the relay is stopping; connect again shortly")

type relay struct {
	cfg          *config
	logger       *log.Logger
	address      *net.TCPAddr
	certificates certificateSource
	upstreams    []*upstream
	sessions     *quota
	sockets      *quota // TCP and QUIC connections, with a session or without
	metrics      *metrics

	closeListeners []func()
	failed         chan error // reports a listener that has given up

	mu       sync.Mutex // orders clients.Add before the close of stopping
	stopping chan struct{}
	clients  sync.WaitGroup
}

func startRelay(cfg config, logger *log.Logger) (*relay, error) {
	r := &relay{
		cfg:      &cfg,
		logger:   logger,
		sessions: newQuota(cfg.maxConnections, cfg.maxPerAddress),
		sockets:  newQuota(2*cfg.maxConnections+spareSockets, 2*cfg.maxPerAddress+spareSockets),
		metrics:  newMetrics(),
		failed:   make(chan error, 2),
		stopping: make(chan struct{}),
	}
	for _, configured := range cfg.upstreams {
		u, err := newUpstream(configured, &cfg, logger)
		if err != nil {
			return nil, err
		}
		r.upstreams = append(r.upstreams, u)
	}

	var err error
	if r.speaksTLS() {
		r.certificates, err = newFileCertificate(&cfg, logger)
	} else {
		r.certificates, err = newPinnedCertificates(cfg.calendar, logger)
	}
	if err != nil {
		return nil, err
	}

	tcp, udp, err := listenOnBoth(cfg.listen)
	if err != nil {
		return nil, fmt.Errorf("--listen %s: %w", cfg.listen, err)
	}
	r.address = tcp.Addr().(*net.TCPAddr)
	closeUDP, err := r.serveUDP(udp)
	if err != nil {
		tcp.Close()
		udp.Close()
		return nil, fmt.Errorf("--listen %s: %w", cfg.listen, err)
	}
	r.closeListeners = []func(){r.serveTCP(tcp), closeUDP}
	return r, nil
}

// portAttempts bounds the search for a port that is free for both TCP and UDP.
const portAttempts = 20

func listenOnBoth(address string) (*net.TCPListener, *net.UDPConn, error) {
	wanted, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, nil, err
	}
	for attemptsLeft := portAttempts; ; attemptsLeft-- {
		tcp, err := net.ListenTCP("tcp", wanted)
		if err != nil {
			return nil, nil, err
		}
		port := tcp.Addr().(*net.TCPAddr).Port
		udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: wanted.IP, Port: port, Zone: wanted.Zone})
		if err == nil {
			return tcp, udp, nil
		}
		tcp.Close()
		if wanted.Port != 0 || attemptsLeft == 0 {
			return nil, nil, err
		}
	}
}

func (r *relay) speaksTLS() bool { return r.cfg.certFile != "" }

// url is where this machine reaches the relay.
func (r *relay) url() string {
	scheme, host := "http", "127.0.0.1"
	if r.speaksTLS() {
		scheme = "https"
	}
	if !r.address.IP.IsUnspecified() {
		host, _, _ = splitHostPort(r.cfg.listen)
	}
	return (&url.URL{Scheme: scheme, Host: net.JoinHostPort(host, strconv.Itoa(r.address.Port)), Path: "/"}).String()
}

// serveClient takes over a connection that either transport has set up, until it is closed.
func (r *relay) serveClient(via transport, request *http.Request, client clientConn) {
	if !r.enter() {
		r.turnAway(client, errShuttingDown)
		return
	}
	defer r.clients.Done()

	u, release, refused := r.admit(request)
	if refused != nil {
		r.turnAway(client, refused)
		return
	}
	r.metrics.accepted[via].Add(1)
	r.metrics.open[via].Add(1)
	newSession(r.cfg, client, u).run(r.stopping, func(refused *refusal) {
		release()
		r.metrics.open[via].Add(-1)
		if refused != nil {
			r.metrics.refusals[refused.Code].Add(1)
		}
	})
}

// turnAway refuses a client that never got a session.
func (r *relay) turnAway(client clientConn, reason *refusal) {
	r.metrics.refusals[reason.Code].Add(1)
	go discard(client)
	hangUp(client, r.cfg.lingerTime, func() { _, _ = client.Write(reason.frame()) })
}

func (r *relay) admit(request *http.Request) (*upstream, func(), *refusal) {
	if origin := request.Header.Get("Origin"); !r.cfg.origins.allows(origin) {
		return nil, nil, refuse(codeOriginNotAllowed,
			"the relay does not serve pages from %.80q; its operator can allow them with --origin", origin)
	}
	u := r.upstreamAt(request.URL.Path)
	if u == nil {
		return nil, nil, refuse(codeUnknownUpstream,
			"the relay has no upstream at %.80q; %s lists those it has", request.URL.Path, discoveryPath)
	}
	release, refused := r.sessions.take(r.cfg.trustedProxies.clientAddress(request))
	return u, release, refused
}

func (r *relay) upstreamAt(path string) *upstream {
	for _, u := range r.upstreams {
		if path == u.path || path == u.path+"/" {
			return u
		}
	}
	return nil
}

// enter registers a client that stop must wait for, unless it is too late.
func (r *relay) enter() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isStopping() {
		return false
	}
	r.clients.Add(1)
	return true
}

func (r *relay) isStopping() bool {
	select {
	case <-r.stopping:
		return true
	default:
		return false
	}
}

// stop lets exchanges under way finish, tells every client, and closes the listeners.
// It takes at most the drain timeout and lingerTime.
func (r *relay) stop() {
	r.mu.Lock()
	close(r.stopping)
	r.mu.Unlock()

	slow := time.AfterFunc(r.cfg.quietTime+r.cfg.lingerTime, func() { r.logger.Print("stopping: waiting for busy connections") })
	r.clients.Wait()
	slow.Stop()
	for _, closeListener := range r.closeListeners {
		closeListener()
	}
}
