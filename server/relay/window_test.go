package main

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// A simulation runs a window against a server with a default socket buffer, on a virtual clock.
type simulation struct {
	oneWay, service time.Duration
	loss            float64
	down            [2]time.Duration // the server reads nothing between these times

	window    window
	junk      map[*flow]bool
	answered  map[*flow]int
	sent      map[*flow]int
	overflows int
}

type packet struct {
	flow *flow
	due  time.Duration
}

const (
	defaultBuffer = 92
	tick          = 10 * time.Microsecond
	exchangeSize  = 975
)

// run returns how long the honest flows take to get exchangeSize replies each. They resend for ever.
func (s *simulation) run(t *testing.T, honest, junkers int) time.Duration {
	s.window = window{replyTimeout: 100 * time.Millisecond}
	s.junk, s.answered, s.sent = map[*flow]bool{}, map[*flow]int{}, map[*flow]int{}
	for i := range junkers + honest {
		f := &flow{}
		s.junk[f] = i < junkers
		s.window.enqueue(f, 1<<30)
	}
	random := rand.New(rand.NewPCG(1, 2))
	epoch := time.Unix(1, 0)
	var outward, buffer, homeward []packet
	var busyUntil time.Duration

	for now := time.Duration(0); now < time.Minute; now += tick {
		changed := now%(s.window.replyTimeout/4) == 0
		for ; len(homeward) > 0 && homeward[0].due <= now; homeward = homeward[1:] {
			f := homeward[0].flow
			s.window.replied(f, epoch.Add(now))
			changed = true
			if s.answered[f]++; s.answered[f] == exchangeSize {
				s.window.withdraw(f)
				if honest--; honest == 0 {
					return now
				}
			}
		}
		for changed {
			f, count := s.window.grant(epoch.Add(now))
			s.sent[f] += count
			outward = append(outward, slices.Repeat([]packet{{f, now + s.oneWay}}, count)...)
			changed = f != nil
		}
		for ; len(outward) > 0 && outward[0].due <= now; outward = outward[1:] {
			if len(buffer) == defaultBuffer {
				s.overflows++
			} else if random.Float64() >= s.loss {
				buffer = append(buffer, outward[0])
			}
		}
		if len(buffer) > 0 && now >= busyUntil && (now < s.down[0] || now >= s.down[1]) {
			busyUntil = now + s.service
			if f := buffer[0].flow; !s.junk[f] {
				homeward = append(homeward, packet{f, busyUntil + s.oneWay})
			}
			buffer = buffer[1:]
		}
	}
	t.Fatal("unfinished after a virtual minute")
	return 0
}

func TestWindowOnVirtualNetworks(t *testing.T) {
	const us, ms = time.Microsecond, time.Millisecond
	for name, c := range map[string]struct {
		simulation
		honest, junkers int
		within          time.Duration
		mayOverflow     bool
	}{
		"a near server runs at the server's pace": {simulation{service: 20 * us}, 1, 0, 21 * ms, false},
		"200 clients":                    {simulation{service: 10 * us}, 200, 0, 2100 * ms, false},
		"a slow server":                  {simulation{service: 5 * ms}, 2, 0, 10500 * ms, false},
		"a short stall":                  {simulation{service: 20 * us, down: [2]time.Duration{ms, 90 * ms}}, 3, 0, 160 * ms, false},
		"a stall before the first reply": {simulation{service: 20 * us, down: [2]time.Duration{0, 50 * ms}}, 3, 0, 120 * ms, true},
		"a long stall":                   {simulation{service: 20 * us, down: [2]time.Duration{ms, 3000 * ms}}, 3, 0, 3400 * ms, true},
		// A fixed window would need 21 round trips.
		"a distant server":       {simulation{oneWay: 20 * ms, service: 20 * us}, 1, 0, 9 * 41 * ms, false},
		"a distant, slow server": {simulation{oneWay: 20 * ms, service: 200 * us}, 10, 0, 2200 * ms, false},
		"a distant, busy server": {simulation{oneWay: 10 * ms, service: 20 * us}, 50, 0, 1500 * ms, false},
		"2% loss":                {simulation{service: 20 * us, loss: 0.02}, 1, 0, 25 * ms, false},
		"10% loss":               {simulation{service: 20 * us, loss: 0.1}, 1, 0, 300 * ms, false},
		"one sender of junk":     {simulation{service: 20 * us}, 1, 1, 25 * ms, false},
		"ten senders of junk":    {simulation{service: 20 * us}, 1, 10, 400 * ms, true},
	} {
		t.Run(name, func(t *testing.T) {
			if took := c.run(t, c.honest, c.junkers); took > c.within {
				t.Errorf("took %v of virtual time, want at most %v", took, c.within)
			}
			if c.overflows > 0 && !c.mayOverflow {
				t.Errorf("the server's buffer overflowed %d times", c.overflows)
			}
		})
	}
}

func grantAll(w *window, now time.Time) (total int) {
	for {
		f, count := w.grant(now)
		if f == nil {
			return total
		}
		total += count
	}
}

func TestSilentFlowsShareLittleUntilAnswered(t *testing.T) {
	w := window{replyTimeout: time.Second}
	now := time.Unix(1, 0)
	flows := []*flow{{}, {}, {}, {}}
	for _, f := range flows {
		w.enqueue(f, 1000)
	}
	equal(t, "at first", grantAll(&w, now), bufferShare)
	for _, f := range flows {
		equal(t, "each flow's part", len(f.unanswered), bufferShare/len(flows))
	}
	equal(t, "before the timeout", grantAll(&w, now.Add(time.Second-1)), 0)
	for range 3 {
		now = now.Add(time.Second)
		equal(t, "after a timeout", grantAll(&w, now), silentShare)
	}

	w.enqueue(&flow{}, 10)
	equal(t, "a newcomer", grantAll(&w, now), 10)
	w.replied(flows[0], now)
	equal(t, "after a reply, the window fills", grantAll(&w, now) > silentShare, true)
}

func TestLateRepliesDoNotSpoilTheRoundTrip(t *testing.T) {
	w := window{replyTimeout: time.Second}
	now := time.Unix(1, 0)
	f := &flow{}
	for range 2 {
		w.enqueue(f, 1)
		grantAll(&w, now)
		now = now.Add(2 * time.Second)
	}
	for range 5 {
		w.replied(f, now)
	}
	equal(t, "round trip", w.roundTrip, 0)
	equal(t, "in flight", w.inFlight(), 0)
	equal(t, "limit", w.limit(), bufferShare)
}

func TestBlocksOfOneReadCountOnce(t *testing.T) {
	reply := func(length int, read, block byte) []byte {
		bytes := make([]byte, length)
		bytes[length-32], bytes[length-1] = read, block
		return bytes
	}
	var run runTracker
	for i, step := range []struct {
		reply     []byte
		continues bool
	}{
		{reply(maxDatagram, 1, 0), false},
		{reply(maxDatagram, 1, 1), true},
		{reply(200, 1, 2), false},
		{reply(maxDatagram, 1, 3), true},
		{reply(maxDatagram, 2, 0), false},
	} {
		if run.continues(step.reply) != step.continues {
			t.Errorf("reply %d: want %v", i, step.continues)
		}
	}
}
