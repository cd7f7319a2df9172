package main

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestBadArguments(t *testing.T) {
	upstream := startUpstream(t, "127.0.0.1:0").address()
	directory := t.TempDir()
	page := filepath.Join(directory, "page.html")
	check(t, os.WriteFile(page, []byte("<html>"), 0o600))
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer taken.Close()

	for _, c := range []struct {
		args    []string
		status  int
		message string
	}{
		{[]string{"--unheard-of"}, exitUsage, "--unheard-of"},
		{[]string{"stray"}, exitUsage, `"stray"`},
		{[]string{"--upstream", upstream}, exitUsage, "the path / is taken"},
		{[]string{"--upstream", "metrics=" + upstream}, exitUsage, "/metrics is taken"},
		{[]string{"--upstream", "a/b=" + upstream}, exitUsage, "a name has"},
		{[]string{"--upstream", "a=127.0.0.1"}, exitUsage, "HOST:PORT"},
		{[]string{"--upstream", "a=127.0.0.1:0"}, exitUsage, "HOST:PORT"},
		{[]string{"--listen", "127.0.0.1:65536"}, exitUsage, "--listen"},
		{[]string{"--origin", "example.org"}, exitUsage, "--origin"},
		{[]string{"--origin", "https://example.org/page"}, exitUsage, "--origin"},
		{[]string{"--origin", "https://*.example.org"}, exitUsage, "--origin"},
		{[]string{"--trusted-proxy", "nginx"}, exitUsage, "--trusted-proxy"},
		{[]string{"--cert", page}, exitUsage, "--key"},
		{[]string{"--cert", "", "--key", ""}, exitUsage, "--cert is empty"},
		{[]string{"--origin", ""}, exitUsage, "--origin"},
		{[]string{"--trusted-proxy", ""}, exitUsage, "--trusted-proxy"},
		{[]string{"--max-connections", "0"}, exitUsage, "--max-connections"},
		{[]string{"--max-connections-per-address", "-1"}, exitUsage, "--max-connections-per-address"},
		{[]string{"--max-bytes", "0"}, exitUsage, "--max-bytes"},
		{[]string{"--max-frame", "1233"}, exitUsage, "--max-frame"},
		{[]string{"--idle-timeout", "60"}, exitUsage, "--idle-timeout"},
		{[]string{"--drain-timeout", "-1s"}, exitUsage, "--drain-timeout"},
		{[]string{"--cert", page, "--key", page}, exitFailure, page},
		{[]string{"--cert", page, "--key", page + ".missing"}, exitFailure, page + ".missing"},
		{[]string{"--cert", directory, "--key", page}, exitFailure, directory},
		{[]string{"--listen", taken.Addr().String()}, exitFailure, taken.Addr().String()},
	} {
		args := append([]string{"--listen", "127.0.0.1:0", "--upstream", upstream, "--exit-with-stdin"}, c.args...)
		var stdout, stderr bytes.Buffer
		status := run(t.Context(), args, strings.NewReader(""), &stdout, &stderr)
		if status != c.status || stdout.Len() > 0 || !strings.Contains(stderr.String(), c.message) {
			t.Errorf("%q: status %d, output %q, error %q", c.args, status, &stdout, &stderr)
		}
	}
	equal(t, "no arguments", run(t.Context(), nil, nil, io.Discard, io.Discard), exitUsage)
}

func TestHelp(t *testing.T) {
	var stdout bytes.Buffer
	equal(t, "status", run(t.Context(), []string{"--help"}, nil, &stdout, io.Discard), 0)
	equal(t, "lists the limits", strings.Contains(stdout.String(), "--max-connections-per-address N"), true)
}

func TestStopLetsAnExchangeFinish(t *testing.T) {
	onEachTransport(t, func(t *testing.T, via transport) {
		r := startWith(t, func(cfg *config) { cfg.replyTimeout, cfg.quietTime = patience, pastAStall },
			"--drain-timeout", patience.String())
		busy, idle := r.connect(via, "/").ping(), r.connect(via, "/").ping()
		go r.stop()
		eventually(t, "the idle client is dismissed", func() bool {
			busy.ping()
			return r.metrics.refusals[codeShuttingDown].Load() > 0
		})
		keepBusy := time.NewTicker(10 * time.Millisecond)
		go func() {
			for range keepBusy.C {
				if _, err := busy.conn.Write([]byte{0, 0}); err != nil {
					return
				}
			}
		}()
		idle.expectRefusal(codeShuttingDown, "stopping")
		r.connect(via, "/").expectRefusal(codeShuttingDown, "stopping")
		response, _ := r.get(healthPath)
		equal(t, "health", response.StatusCode, http.StatusServiceUnavailable)
		check(t, busy.exchange(975, maxDatagram))

		keepBusy.Stop()
		busy.expectRefusal(codeShuttingDown, "stopping")
		r.stop()
	})
}

func TestStopDoesNotWaitForEver(t *testing.T) {
	onEachTransport(t, func(t *testing.T, via transport) {
		r := start(t, "--drain-timeout", "50ms")
		c := r.connect(via, "/").ping()
		go r.stop()
		eventually(t, "the relay drops a client that neither pauses nor hangs up", func() bool {
			_, err := c.conn.Write([]byte{0, 0})
			return err != nil
		})
		r.stop()
		equal(t, "errors sent", r.metrics.refusals[codeShuttingDown].Load(), 1)
	})
}
