package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

type fakeCalendar struct{ offset atomic.Int64 }

func (c *fakeCalendar) now() time.Time          { return time.Now().Add(time.Duration(c.offset.Load())) }
func (c *fakeCalendar) advance(d time.Duration) { c.offset.Add(int64(d)) }
func (c *fakeCalendar) install(cfg *config)     { cfg.calendar = c.now }

func checkPinnable(t *testing.T, certificate *tls.Certificate, now time.Time) {
	t.Helper()
	leaf := certificate.Leaf
	equal(t, "curve", leaf.PublicKey.(*ecdsa.PublicKey).Curve, elliptic.P256())
	equal(t, "valid for under 14 days", leaf.NotAfter.Sub(leaf.NotBefore) < 14*day, true)
	equal(t, "valid since yesterday", leaf.NotBefore.Before(now.Add(-day)), true)
	equal(t, "valid for 5 more days", leaf.NotAfter.After(now.Add(5*day)), true)
}

func TestPinnedCertificateIsRenewedInTime(t *testing.T) {
	var calendar fakeCalendar
	pinned, err := newPinnedCertificates(calendar.now, log.New(t.Output(), "", 0))
	check(t, err)

	const step = 6 * time.Hour
	var published [][]string
	served := map[string]bool{}
	for range 60 * day / step {
		published = append(published, pinned.hashes())
		certificate := pinned.current()
		checkPinnable(t, certificate, calendar.now())
		hash := certificateHash(certificate)
		served[hash] = true
		for _, recent := range published[max(0, len(published)-int(pinnedTerm/step)):] {
			equal(t, "hashes of the last term still work", slices.Contains(recent, hash), true)
		}
		calendar.advance(step)
	}
	equal(t, "certificates in 60 days", len(served), 12)

	for _, jump := range []time.Duration{400 * day, -900 * day} {
		calendar.advance(jump)
		checkPinnable(t, pinned.current(), calendar.now())
	}
}

func TestRenewalReachesWebTransportClients(t *testing.T) {
	t.Parallel()
	var calendar fakeCalendar
	r := startWith(t, calendar.install)
	before := r.discover().CertificateHashes
	established := r.connect(viaWebTransport, "/").ping()

	calendar.advance(pinnedTerm)
	c, err := r.connectWebTransport("/", nil, before...)
	check(t, err)
	c.ping()
	established.ping()
	_, err = r.connectWebTransport("/", nil, before[0])
	equal(t, "the old certificate is gone", err != nil, true)
	equal(t, "the current hash", r.discover().CertificateHashes[0], before[1])
}

// writeCertificate writes a fresh pair to those of the two paths that are not empty.
func writeCertificate(t *testing.T, certFile, keyFile string) (hash string) {
	certificate, err := makePinnedCertificate(time.Now())
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	check(t, err)
	for path, block := range map[string]*pem.Block{
		certFile: {Type: "CERTIFICATE", Bytes: certificate.Certificate[0]},
		keyFile:  {Type: "PRIVATE KEY", Bytes: key},
	} {
		if path != "" {
			check(t, os.WriteFile(path, pem.EncodeToMemory(block), 0o600))
		}
	}
	return certificateHash(certificate)
}

func TestCertificateFilesAreServedAndReloaded(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	certFile, keyFile := filepath.Join(directory, "cert.pem"), filepath.Join(directory, "key.pem")
	first := writeCertificate(t, certFile, keyFile)
	var calendar fakeCalendar
	r := startWith(t, calendar.install, "--cert", certFile, "--key", keyFile)
	equal(t, "https", strings.HasPrefix(r.url(), "https://"), true)
	_, body := r.get(discoveryPath)
	equal(t, "no hashes", strings.Contains(body, `"certificateHashes":[]`), true)

	expectServed := func(hash string) {
		t.Helper()
		calendar.advance(reloadInterval)
		c, err := r.connectWebTransport("/", nil, hash)
		check(t, err)
		c.ping()
		socket, err := tls.Dial("tcp", r.address.String(), pinning(hash))
		check(t, err)
		socket.Close()
		r.connect(viaWebSocket, "/").ping()
	}
	expectServed(first)
	writeCertificate(t, certFile, "") // half a renewal
	expectServed(first)
	check(t, os.Remove(keyFile))
	expectServed(first)
	expectServed(writeCertificate(t, certFile, keyFile))
}
