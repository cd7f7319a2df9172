package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

const (
	discoveryPath = "/.well-known/mctiny-relay"
	healthPath    = "/healthz"
	metricsPath   = "/metrics"
)

// discovery is what a page needs to connect. None of it is secret.
type discovery struct {
	Version           int      `json:"version"`
	WebTransportPort  int      `json:"webTransportPort"`
	CertificateHashes []string `json:"certificateHashes"`
	Upstreams         []string `json:"upstreams"`
}

func (r *relay) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+discoveryPath, r.handleDiscovery)
	mux.HandleFunc("GET "+healthPath, r.handleHealth)
	mux.HandleFunc("GET "+metricsPath, r.handleMetrics)
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		switch {
		case strings.EqualFold(request.Header.Get("Upgrade"), "websocket"):
			r.handleWebSocket(w, request)
		case r.upstreamAt(request.URL.Path) != nil:
			w.Header().Set("Upgrade", "websocket")
			http.Error(w, "This is a McTiny relay. Connect by WebTransport or WebSocket.", http.StatusUpgradeRequired)
		default:
			mux.ServeHTTP(w, request)
		}
	})
}

func (r *relay) handleDiscovery(w http.ResponseWriter, _ *http.Request) {
	document := discovery{Version: 1, WebTransportPort: r.address.Port, CertificateHashes: r.certificates.hashes()}
	for _, u := range r.upstreams {
		document.Upstreams = append(document.Upstreams, u.path)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Access-Control-Allow-Origin", "*")
	_ = json.NewEncoder(w).Encode(document)
}

func (r *relay) handleHealth(w http.ResponseWriter, _ *http.Request) {
	if r.isStopping() {
		http.Error(w, "stopping", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
