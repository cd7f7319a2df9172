package main

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

func TestDiscovery(t *testing.T) {
	t.Parallel()
	r := start(t, "--upstream", "eu="+startUpstream(t, "127.0.0.1:0").address())
	response, body := r.get(discoveryPath)
	hashes := r.certificates.hashes()
	equal(t, "body", body, fmt.Sprintf(
		`{"version":1,"webTransportPort":%d,"certificateHashes":["%s","%s"],"upstreams":["/","/eu"]}`+"\n",
		r.address.Port, hashes[0], hashes[1]))
	equal(t, "CORS", response.Header.Get("Access-Control-Allow-Origin"), "*")
	equal(t, "caching", response.Header.Get("Cache-Control"), "no-store")
}

func TestStatuses(t *testing.T) {
	t.Parallel()
	r := start(t)
	for path, status := range map[string]int{
		healthPath: http.StatusOK, "/": http.StatusUpgradeRequired, "/other": http.StatusNotFound,
	} {
		response, _ := r.get(path)
		equal(t, path, response.StatusCode, status)
	}
}

func TestMetrics(t *testing.T) {
	onEachTransport(t, func(t *testing.T, via transport) {
		r := start(t)
		check(t, r.connect(via, "/").exchange(7, 100))
		r.connect(via, "/other").expectRefusal(codeUnknownUpstream, "/other")
		for series, want := range map[string]float64{
			labelled("connections", "transport", via):                      1,
			labelled("connections_total", "transport", via):                1,
			labelled("errors_total", "code", codeUnknownUpstream):          1,
			labelled("errors_total", "code", codeIdle):                     0,
			labelled("upstream_datagrams_sent_total", "upstream", "/"):     7,
			labelled("upstream_datagrams_received_total", "upstream", "/"): 7,
			labelled("upstream_sent_bytes_total", "upstream", "/"):         700,
			labelled("upstream_received_bytes_total", "upstream", "/"):     700,
			labelled("upstream_in_flight_datagrams", "upstream", "/"):      0,
			"certificate_expiry_timestamp_seconds":                         float64(r.certificates.current().Leaf.NotAfter.Unix()),
		} {
			equal(t, series, r.metric(series), want)
		}

		wellFormed := regexp.MustCompile(`^(# HELP \w+ .+|# TYPE \w+ (counter|gauge)|\w+(\{\w+="[^"]+"\})? [-+.e\d]+)\n$`)
		_, body := r.get(metricsPath)
		for line := range strings.Lines(body) {
			equal(t, line, wellFormed.MatchString(line), true)
		}
	})
}
