package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

type config struct {
	listen         string
	upstreams      []upstreamConfig
	certFile       string
	keyFile        string
	origins        originList
	trustedProxies proxyList
	streams        bool
	noOffload      bool
	exitWithStdin  bool

	maxConnections int
	maxPerAddress  int
	maxBytes       int64
	maxFrame       int
	idleTimeout    time.Duration
	drainTimeout   time.Duration

	// These have no flags. Tests replace them.
	calendar     func() time.Time // dates the certificates
	lookUp       lookUpFunc       // resolves an upstream's name
	replyTimeout time.Duration    // how long a datagram may go unanswered, beyond its round trip
	setupTimeout time.Duration    // for each step that comes before a client's first frame
	lingerTime   time.Duration    // for a client to read its last frames and hang up, or they would be discarded
	quietTime    time.Duration    // when the relay stops, a connection this quiet has no exchange under way
}

type upstreamConfig struct {
	path    string
	address string
}

// lists holds the repeatable flags as they were typed.
type lists struct {
	upstreams, origins, trustedProxies []string
}

func defineFlags(cfg *config, typed *lists) *pflag.FlagSet {
	flags := pflag.NewFlagSet("mctiny-relay", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.SetOutput(io.Discard)
	flags.StringArrayVar(&typed.upstreams, "upstream", nil,
		"a McTiny server, as `[NAME=]HOST:PORT`, offered at /NAME, or at / without a name; repeatable")
	flags.BoolVar(&cfg.streams, "streams", false, "also forward streams, to TCP at each upstream's host and port")
	flags.StringVar(&cfg.listen, "listen", "127.0.0.1:4434",
		"the `HOST:PORT` for both TCP and UDP; port 0 picks a free one")
	flags.StringVar(&cfg.certFile, "cert", "",
		"a PEM `FILE` with a certificate chain; without one, WebTransport uses a pinned certificate and TCP is plain HTTP")
	flags.StringVar(&cfg.keyFile, "key", "", "a PEM `FILE` with the certificate's private key")
	flags.StringArrayVar(&typed.origins, "origin", nil,
		"an `ORIGIN` whose pages may connect, or * for all; repeatable (default: loopback origins)")
	flags.StringArrayVar(&typed.trustedProxies, "trusted-proxy", nil,
		"a proxy's `ADDRESS` or CIDR range, whose X-Forwarded-For names the client; repeatable")
	flags.IntVar(&cfg.maxConnections, "max-connections", 1024, "at most `N` clients at once")
	flags.IntVar(&cfg.maxPerAddress, "max-connections-per-address", 256,
		"at most `N` clients from one IPv4 address or IPv6 /64")
	flags.Int64Var(&cfg.maxBytes, "max-bytes", 1<<30, "at most `N` bytes from one connection")
	flags.IntVar(&cfg.maxFrame, "max-frame", maxDatagram, "at most `N` bytes in a client's datagram")
	flags.DurationVar(&cfg.idleTimeout, "idle-timeout", 10*time.Minute,
		"close a connection on which nothing moves for this `DURATION`")
	flags.DurationVar(&cfg.drainTimeout, "drain-timeout", 3*time.Second,
		"when stopping, give busy connections this `DURATION` to finish")
	flags.BoolVar(&cfg.noOffload, "no-offload", false, "exchange datagrams with the upstreams one at a time")
	flags.BoolVar(&cfg.exitWithStdin, "exit-with-stdin", false, "stop when standard input ends")
	return flags
}

func usage() string {
	const switchSyntax = "[=true|false]"
	options := defineFlags(&config{}, &lists{}).FlagUsagesWrapped(100)
	return "Usage: mctiny-relay --upstream [NAME=]HOST:PORT [OPTION]...\n\n" +
		"Carries McTiny packets from WebTransport and WebSocket clients to UDP servers.\n" +
		"Prints one line of JSON when it is ready.\n\n" +
		strings.ReplaceAll(options, switchSyntax, strings.Repeat(" ", len(switchSyntax)))
}

func parseArguments(args []string) (config, error) {
	cfg := config{
		calendar:     time.Now,
		lookUp:       net.DefaultResolver.LookupNetIP,
		replyTimeout: 100 * time.Millisecond,
		setupTimeout: 10 * time.Second,
		lingerTime:   time.Second,
		quietTime:    500 * time.Millisecond,
	}
	var typed lists
	flags := defineFlags(&cfg, &typed)
	err := flags.Parse(args)
	if err != nil {
		return cfg, err
	}
	if flags.NArg() > 0 {
		return cfg, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	// Variables that are not set must not turn TLS off.
	for _, name := range []string{"cert", "key"} {
		if flag := flags.Lookup(name); flag.Changed && flag.Value.String() == "" {
			return cfg, fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	if cfg.upstreams, err = parseUpstreams(typed.upstreams); err != nil {
		return cfg, err
	}
	if cfg.origins, err = parseOrigins(typed.origins); err != nil {
		return cfg, err
	}
	if cfg.trustedProxies, err = parseProxies(typed.trustedProxies); err != nil {
		return cfg, err
	}
	return cfg, cfg.validate()
}

func (cfg *config) validate() error {
	if _, _, ok := splitHostPort(cfg.listen); !ok {
		return fmt.Errorf("--listen %q: expected HOST:PORT, such as 127.0.0.1:4434 or [::]:443", cfg.listen)
	}
	switch {
	case (cfg.certFile == "") != (cfg.keyFile == ""):
		return errors.New("--cert and --key go together")
	case cfg.maxConnections < 1 || cfg.maxConnections > mostConnections:
		return fmt.Errorf("--max-connections must be from 1 to %d", mostConnections)
	case cfg.maxPerAddress < 1 || cfg.maxPerAddress > mostConnections:
		return fmt.Errorf("--max-connections-per-address must be from 1 to %d", mostConnections)
	case cfg.maxBytes < 1:
		return errors.New("--max-bytes must be at least 1")
	case cfg.maxFrame < 1 || cfg.maxFrame > maxDatagram:
		return fmt.Errorf("--max-frame must be from 1 to %d", maxDatagram)
	case cfg.idleTimeout <= 0:
		return errors.New("--idle-timeout must be more than 0s")
	case cfg.drainTimeout < 0:
		return errors.New("--drain-timeout must not be negative")
	}
	return nil
}

var upstreamName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

func parseUpstreams(typed []string) ([]upstreamConfig, error) {
	if len(typed) == 0 {
		return nil, errors.New("at least one --upstream is needed")
	}
	var upstreams []upstreamConfig
	taken := map[string]bool{healthPath: true, metricsPath: true}
	for _, text := range typed {
		name, address, named := strings.Cut(text, "=")
		if !named {
			name, address = "", text
		} else if !upstreamName.MatchString(name) {
			return nil, fmt.Errorf("--upstream %q: a name has up to 64 letters, digits, dots, dashes "+
				"and underscores, and starts with a letter or digit", text)
		}
		if host, port, ok := splitHostPort(address); !ok || host == "" || port == 0 {
			return nil, fmt.Errorf("--upstream %q: expected [NAME=]HOST:PORT, such as 127.0.0.1:4433", text)
		}
		path := "/" + name
		if taken[path] {
			return nil, fmt.Errorf("--upstream %q: the path %s is taken; choose another name", text, path)
		}
		taken[path] = true
		upstreams = append(upstreams, upstreamConfig{path, address})
	}
	return upstreams, nil
}

func parseProxies(typed []string) (proxyList, error) {
	var proxies proxyList
	for _, text := range typed {
		if address, err := netip.ParseAddr(text); err == nil {
			address = address.Unmap()
			proxies = append(proxies, netip.PrefixFrom(address, address.BitLen()))
		} else if prefix, err := netip.ParsePrefix(text); err == nil {
			proxies = append(proxies, prefix)
		} else {
			return nil, fmt.Errorf("--trusted-proxy %q: expected an IP address or a range such as 10.0.0.0/8", text)
		}
	}
	return proxies, nil
}

func splitHostPort(address string) (host string, port uint16, ok bool) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, false
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	return host, uint16(number), err == nil
}
