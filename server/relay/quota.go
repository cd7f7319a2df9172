package main

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
)

// mostConnections bounds the flags, so that arithmetic on them cannot overflow.
const mostConnections = 1_000_000

// A quota counts connections, in total and by address.
type quota struct {
	maxTotal, maxPerAddress int

	mu        sync.Mutex
	total     int
	byAddress map[netip.Prefix]int
}

func newQuota(maxTotal, maxPerAddress int) *quota {
	return &quota{maxTotal: maxTotal, maxPerAddress: maxPerAddress, byAddress: map[netip.Prefix]int{}}
}

// take claims a place, and returns a function that gives it back and may be called again.
// The zero address counts only toward the total.
func (q *quota) take(address netip.Addr) (release func(), refused *refusal) {
	key := subscriber(address)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.total >= q.maxTotal {
		return nil, refuse(codeTooManyConnections,
			"the relay is at its limit of %d connections; try again later", q.maxTotal)
	}
	if address.IsValid() && q.byAddress[key] >= q.maxPerAddress {
		return nil, refuse(codeTooManyConnections,
			"this address is at the relay's limit of %d connections; close one and try again", q.maxPerAddress)
	}
	q.total++
	q.byAddress[key]++
	return sync.OnceFunc(func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.total--
		if q.byAddress[key]--; q.byAddress[key] == 0 {
			delete(q.byAddress, key)
		}
	}), nil
}

// crowded says whether a quarter of either limit is in use.
func (q *quota) crowded(address netip.Addr) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.total >= q.maxTotal/4 || q.byAddress[subscriber(address)] >= q.maxPerAddress/4
}

// subscriber is the range that one customer controls: an IPv4 address or an IPv6 /64.
func subscriber(address netip.Addr) netip.Prefix {
	prefix, _ := address.Prefix(min(address.BitLen(), 64))
	return prefix
}

// parsePeer takes the IP address from "address" or "address:port". It is zero for anything else.
func parsePeer(text string) netip.Addr {
	address, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		address = withPort.Addr()
	}
	return address.Unmap().WithZone("")
}

type proxyList []netip.Prefix

func (proxies proxyList) contains(address netip.Addr) bool {
	return slices.ContainsFunc(proxies, func(p netip.Prefix) bool { return p.Contains(address) })
}

// clientAddress follows X-Forwarded-For from its end for as long as a trusted proxy wrote it.
func (proxies proxyList) clientAddress(request *http.Request) netip.Addr {
	address := parsePeer(request.RemoteAddr)
	hops := strings.Split(strings.Join(request.Header.Values("X-Forwarded-For"), ","), ",")
	for _, hop := range slices.Backward(hops) {
		previous := parsePeer(strings.TrimSpace(hop))
		if !proxies.contains(address) || !previous.IsValid() {
			break
		}
		address = previous
	}
	return address
}
