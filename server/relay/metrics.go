package main

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
)

type transport string

const (
	viaWebTransport transport = "webtransport"
	viaWebSocket    transport = "websocket"
)

var transports = []transport{viaWebTransport, viaWebSocket}

// metrics holds the counters that belong to no upstream. Its maps never change, so no client can
// add a label.
type metrics struct {
	open, accepted map[transport]*atomic.Int64
	refusals       map[refusalCode]*atomic.Int64
	socketsDropped atomic.Int64
}

func newMetrics() *metrics {
	return &metrics{open: countersFor(transports), accepted: countersFor(transports), refusals: countersFor(refusalCodes)}
}

func countersFor[Label comparable](labels []Label) map[Label]*atomic.Int64 {
	counters := map[Label]*atomic.Int64{}
	for _, label := range labels {
		counters[label] = new(atomic.Int64)
	}
	return counters
}

const metricPrefix = "mctiny_relay_"

var upstreamMetrics = []struct {
	name, kind, help string
	value            func(*upstream) any
}{
	{"datagrams_sent_total", "counter", "Datagrams sent to the upstream.",
		func(u *upstream) any { return u.datagramsSent.Load() }},
	{"datagrams_received_total", "counter", "Datagrams received from the upstream.",
		func(u *upstream) any { return u.datagramsReceived.Load() }},
	{"datagrams_dropped_total", "counter", "Datagrams that the relay dropped, in either direction.",
		func(u *upstream) any { return u.datagramsDropped.Load() }},
	{"sent_bytes_total", "counter", "Bytes sent to the upstream.",
		func(u *upstream) any { return u.bytesSent.Load() }},
	{"received_bytes_total", "counter", "Bytes received from the upstream.",
		func(u *upstream) any { return u.bytesReceived.Load() }},
	{"carriers_total", "counter", "TCP connections made to the upstream for streams.",
		func(u *upstream) any { return u.carriers.Load() }},
	{"socket_errors_total", "counter", "Errors on sockets to the upstream, as when its port is closed.",
		func(u *upstream) any { return u.socketErrors.Load() }},
	{"window_datagrams", "gauge", "Datagrams that may be in flight.",
		func(u *upstream) any { return u.windowState().limit }},
	{"in_flight_datagrams", "gauge", "Datagrams in flight.",
		func(u *upstream) any { return u.windowState().inFlight }},
	{"round_trip_seconds", "gauge", "The shortest round trip seen, or 0.",
		func(u *upstream) any { return u.windowState().roundTrip.Seconds() }},
}

func (r *relay) handleMetrics(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	m := r.metrics

	name := describe(w, "connections", "gauge", "Clients being relayed.")
	writeCounters(w, name, "transport", transports, m.open)
	name = describe(w, "connections_total", "counter", "Clients admitted.")
	writeCounters(w, name, "transport", transports, m.accepted)
	name = describe(w, "errors_total", "counter", "Connections that the relay refused or ended, by cause.")
	writeCounters(w, name, "code", refusalCodes, m.refusals)
	name = describe(w, "connections_dropped_total", "counter", "Connections too far over the limits to be told so.")
	fmt.Fprintln(w, name, m.socketsDropped.Load())
	name = describe(w, "certificate_expiry_timestamp_seconds", "gauge", "When the certificate in use expires.")
	fmt.Fprintln(w, name, r.certificates.current().Leaf.NotAfter.Unix())

	for _, metric := range upstreamMetrics {
		name = describe(w, "upstream_"+metric.name, metric.kind, metric.help)
		for _, u := range r.upstreams {
			fmt.Fprintf(w, "%s{upstream=%q} %v\n", name, u.path, metric.value(u))
		}
	}
}

// describe introduces a metric and returns its full name.
func describe(w io.Writer, name, kind, help string) string {
	name = metricPrefix + name
	fmt.Fprintf(w, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind)
	return name
}

func writeCounters[Label ~string](w io.Writer, name, key string, labels []Label, counters map[Label]*atomic.Int64) {
	for _, label := range labels {
		fmt.Fprintf(w, "%s{%s=%q} %d\n", name, key, label, counters[label].Load())
	}
}
