package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"testing"
	"unicode/utf8"
)

// choppedReader delivers its bytes in pieces whose sizes follow cuts, and the end with the last.
type choppedReader struct {
	data, cuts []byte
	reads      int
}

func (r *choppedReader) Read(p []byte) (int, error) {
	if len(r.cuts) > 0 {
		cut := int(r.cuts[r.reads%len(r.cuts)])
		p = p[:min(len(p), 1+cut*cut)]
	}
	r.reads++
	n := copy(p, r.data)
	if r.data = r.data[n:]; len(r.data) == 0 {
		return n, io.EOF
	}
	return n, nil
}

// parseWhole is the framing's plain definition, on a stream that is all there.
func parseWhole(stream []byte, maxFrame, maxBytes int) (datagrams [][]byte, code refusalCode) {
	for at := 0; at+2 <= len(stream); {
		length := int(stream[at])*256 + int(stream[at+1])
		end := at + 2 + length
		switch {
		case length > maxFrame:
			return datagrams, codeFrameTooLarge
		case end > maxBytes:
			return datagrams, codeByteLimit
		case end <= len(stream) && length > 0:
			datagrams = append(datagrams, stream[at+2:end])
		}
		at = end
	}
	return datagrams, ""
}

// FuzzFraming holds the streaming reader equal to parseWhole, however the stream is cut.
// Repeating the input takes short inputs across the end of the reader's buffer.
func FuzzFraming(f *testing.F) {
	const unlimited = 1 << 30
	f.Add([]byte{0, 0, 0, 1, 7}, uint8(0), []byte{0}, uint16(maxDatagram), uint32(unlimited))
	f.Add(queries(1, maxDatagram), uint8(60), []byte{}, uint16(maxDatagram), uint32(unlimited))
	f.Add(queries(3, 140), uint8(200), []byte{255, 0, 9}, uint16(140), uint32(50_000))
	f.Add([]byte{0, 2, 1, 2, 0x80, 2, '{', '}'}, uint8(0), []byte{1}, uint16(maxDatagram), uint32(unlimited))
	f.Add([]byte{4, 0xd1, 0}, uint8(0), []byte{}, uint16(maxDatagram), uint32(1))

	f.Fuzz(func(t *testing.T, part []byte, repeats uint8, cuts []byte, frameLimit uint16, byteLimit uint32) {
		stream := bytes.Repeat(part, 1+min(int(repeats), 4*readBufferSize/(1+len(part))))
		maxFrame, maxBytes := min(max(int(frameLimit), 1), maxDatagram), int(min(byteLimit, unlimited))
		want, wantCode := parseWhole(stream, maxFrame, maxBytes)

		source := &choppedReader{data: stream, cuts: cuts}
		reader := newFrameReader(source, maxFrame, int64(maxBytes))
		var got [][]byte
		var err error
		for err == nil {
			if source.reads > len(stream) {
				t.Fatal("the reader makes no progress")
			}
			var datagrams [][]byte
			datagrams, err = reader.next()
			for _, datagram := range datagrams {
				got = append(got, bytes.Clone(datagram))
			}
		}
		if !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("got %d datagrams that differ from the %d expected", len(got), len(want))
		}
		var code refusalCode
		if refused, ok := errors.AsType[*refusal](err); ok {
			code = refused.Code
			checkErrorFrame(t, refused)
		}
		equal(t, "refusal", code, wantCode)

		var again []byte
		for _, datagram := range got {
			again = appendFrame(again, datagram)
		}
		if reparsed, _ := parseWhole(again, maxFrame, unlimited); !slices.EqualFunc(reparsed, got, bytes.Equal) {
			t.Fatal("the datagrams change when framed again")
		}
		checkErrorFrame(t, refuse(codeUnknownUpstream, "a client's text: %.80q", string(part)))
	})
}

func checkErrorFrame(t *testing.T, refused *refusal) {
	frame := refused.frame()
	body := frame[headerSize:]
	equal(t, "header", int(frame[0])<<8|int(frame[1]), errorFlag|len(body))
	equal(t, "the body is short UTF-8", len(body) <= maxDatagram && utf8.Valid(body), true)
	var decoded refusal
	check(t, json.Unmarshal(body, &decoded))
	equal(t, "decoded", decoded, *refused)
}
