package main

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"time"
)

// A certificateSource brings itself up to date whenever it is asked, so that no timer can be missed
// while the machine sleeps.
type certificateSource interface {
	current() *tls.Certificate
	// hashes lists what a page must pin: empty, never nil, for a certificate that browsers trust.
	hashes() []string
}

func tlsConfig(source certificateSource, protocol string) *tls.Config {
	return &tls.Config{
		NextProtos:     []string{protocol},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return source.current(), nil },
	}
}

// Browsers accept a pinned certificate only if it is ECDSA P-256 and valid for under 14 days.
const (
	day            = 24 * time.Hour
	pinnedLifetime = 13 * day
	pinnedTerm     = 5 * day // how long each is served
	pinnedBackdate = 2 * day // for visitors whose clocks are behind
)

// pinnedCertificates serves self-signed certificates in turn. The next one is published a whole
// term ahead, so hashes stay good for at least pinnedTerm after they were fetched.
type pinnedCertificates struct {
	calendar func() time.Time
	logger   *log.Logger

	mu            sync.Mutex
	serving, next *tls.Certificate
}

func newPinnedCertificates(calendar func() time.Time, logger *log.Logger) (*pinnedCertificates, error) {
	p := &pinnedCertificates{calendar: calendar, logger: logger}
	return p, p.renew()
}

func (p *pinnedCertificates) current() *tls.Certificate {
	serving, _ := p.pair()
	return serving
}

func (p *pinnedCertificates) hashes() []string {
	serving, next := p.pair()
	return []string{certificateHash(serving), certificateHash(next)}
}

func (p *pinnedCertificates) pair() (serving, next *tls.Certificate) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.renew(); err != nil {
		p.logger.Print(err)
	}
	return p.serving, p.next
}

func (p *pinnedCertificates) renew() (err error) {
	now := p.calendar()
	if servable(p.serving, now) {
		return nil
	}
	serving := p.next
	if !servable(serving, now) {
		if serving, err = makePinnedCertificate(now); err != nil {
			return err
		}
	}
	next, err := makePinnedCertificate(termEnd(serving))
	if err != nil {
		return err
	}
	p.serving, p.next = serving, next
	return nil
}

func termEnd(certificate *tls.Certificate) time.Time {
	return certificate.Leaf.NotBefore.Add(pinnedBackdate + pinnedTerm)
}

func servable(certificate *tls.Certificate, now time.Time) bool {
	return certificate != nil && now.After(certificate.Leaf.NotBefore) && now.Before(termEnd(certificate))
}

func makePinnedCertificate(termStart time.Time) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("cannot make a certificate's key: %w", err)
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "mctiny-relay"},
		NotBefore:   termStart.Add(-pinnedBackdate),
		NotAfter:    termStart.Add(pinnedLifetime - pinnedBackdate),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return nil, fmt.Errorf("cannot make a certificate: %w", err)
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

func certificateHash(certificate *tls.Certificate) string {
	sum := sha256.Sum256(certificate.Certificate[0])
	return hex.EncodeToString(sum[:])
}

const (
	reloadInterval = time.Second
	maxPEMSize     = 1 << 20
)

// fileCertificate serves the operator's certificate, and follows changes to its files.
type fileCertificate struct {
	certFile, keyFile string
	calendar          func() time.Time
	logger            *log.Logger

	mu          sync.Mutex
	serving     *tls.Certificate
	checkedAt   time.Time
	lastProblem string
}

func newFileCertificate(cfg *config, logger *log.Logger) (*fileCertificate, error) {
	f := &fileCertificate{certFile: cfg.certFile, keyFile: cfg.keyFile, calendar: cfg.calendar, logger: logger}
	return f, f.load()
}

func (f *fileCertificate) hashes() []string { return []string{} }

func (f *fileCertificate) current() *tls.Certificate {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.calendar().Sub(f.checkedAt).Abs() < reloadInterval {
		return f.serving
	}
	// A renewal replaces the two files one after the other, so a failure is often brief.
	if err := f.load(); err == nil {
		f.lastProblem = ""
	} else if err.Error() != f.lastProblem {
		f.lastProblem = err.Error()
		f.logger.Printf("keeping the previous certificate: %v", err)
	}
	return f.serving
}

func (f *fileCertificate) load() error {
	f.checkedAt = f.calendar()
	certPEM, err := readPEM("--cert", f.certFile)
	if err != nil {
		return err
	}
	keyPEM, err := readPEM("--key", f.keyFile)
	if err != nil {
		return err
	}
	defer clear(keyPEM)
	loaded, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return fmt.Errorf("--cert %s with --key %s: %w", f.certFile, f.keyFile, err)
	}
	if f.serving == nil || !bytes.Equal(f.serving.Certificate[0], loaded.Certificate[0]) {
		verb := "expires"
		if f.checkedAt.After(loaded.Leaf.NotAfter) {
			verb = "browsers will refuse: it expired"
		}
		f.logger.Printf("serving %s, which %s on %s", f.certFile, verb, loaded.Leaf.NotAfter.Format(time.DateOnly))
	}
	f.serving = &loaded
	return nil
}

func readPEM(flag, path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxPEMSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if len(content) > maxPEMSize {
		return nil, fmt.Errorf("%s %s: too large to be a PEM certificate or key", flag, path)
	}
	return content, nil
}
