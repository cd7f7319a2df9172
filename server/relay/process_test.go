//go:build unix

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/coder/websocket"
)

// With this variable set, the test binary is the relay.
const beRelay = "MCTINY_TEST_BE_RELAY"

func TestMain(m *testing.M) {
	if os.Getenv(beRelay) != "" {
		main()
	}
	m.Run()
}

func TestProcessAnnouncesItselfAndStopsGracefully(t *testing.T) {
	t.Parallel()
	for way, stop := range map[string]func(*os.Process, io.Closer) error{
		"SIGTERM":      func(p *os.Process, _ io.Closer) error { return p.Signal(syscall.SIGTERM) },
		"SIGINT":       func(p *os.Process, _ io.Closer) error { return p.Signal(syscall.SIGINT) },
		"end of stdin": func(_ *os.Process, stdin io.Closer) error { return stdin.Close() },
	} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			command := exec.CommandContext(ctx, os.Args[0], "--listen=127.0.0.1:0", "--exit-with-stdin",
				"--upstream", startUpstream(t, "127.0.0.1:0").address())
			command.Env = append(os.Environ(), beRelay+"=1")
			stdin, err := command.StdinPipe()
			check(t, err)
			stdout, err := command.StdoutPipe()
			check(t, err)
			check(t, command.Start())

			output := bufio.NewReader(stdout)
			conn, _, err := websocket.Dial(ctx, readReadyLine(t, output), nil)
			check(t, err)
			c := newClient(t, websocket.NetConn(ctx, conn, websocket.MessageBinary), func() { conn.CloseNow() }).ping()

			check(t, stop(command.Process, stdin))
			c.expectRefusal(codeShuttingDown, "stopping")
			rest, err := io.ReadAll(output)
			check(t, err)
			equal(t, "further output", string(rest), "")
			check(t, command.Wait())
		})
	}
}

func readReadyLine(t *testing.T, output *bufio.Reader) (url string) {
	line, err := output.ReadString('\n')
	check(t, err)
	var ready struct {
		Port              int
		URL               string
		CertificateHashes [2]string
	}
	check(t, json.Unmarshal([]byte(line), &ready))
	equal(t, "line", line, fmt.Sprintf(`{"port":%d,"url":"http://127.0.0.1:%[1]d/","certificateHashes":["%s","%s"]}`+"\n",
		ready.Port, ready.CertificateHashes[0], ready.CertificateHashes[1]))
	return ready.URL
}
