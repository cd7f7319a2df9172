package main

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// originList holds origins as browsers write them. An empty list allows the loopback origins.
type originList []string

const anyOrigin = "*"

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

func parseOrigins(typed []string) (originList, error) {
	var list originList
	for _, text := range typed {
		if text == anyOrigin {
			list = append(list, anyOrigin)
		} else if origin, ok := parseOrigin(text); ok {
			list = append(list, origin.String())
		} else {
			return nil, fmt.Errorf("--origin %q: expected * alone, or a scheme and an ASCII host "+
				"with no path, such as https://example.org", text)
		}
	}
	return list, nil
}

// parseOrigin forgives what people add to an origin: capitals, a default port, a final slash.
func parseOrigin(text string) (*url.URL, bool) {
	if strings.ContainsFunc(text, func(c rune) bool { return c == '*' || c > unicode.MaxASCII }) {
		return nil, false
	}
	text = strings.TrimSuffix(strings.ToLower(text), "/")
	origin, err := url.Parse(text)
	if err != nil || origin.Hostname() == "" || text != origin.Scheme+"://"+origin.Host {
		return nil, false
	}
	origin.Host = strings.TrimSuffix(origin.Host, defaultPorts[origin.Scheme])
	return origin, true
}

// allows judges an Origin header. Only browsers send one, and only they can be held to it.
func (list originList) allows(header string) bool {
	if header == "" || slices.Contains(list, anyOrigin) {
		return true
	}
	origin, ok := parseOrigin(header)
	if !ok {
		return false
	}
	if len(list) == 0 {
		return isLoopback(origin.Hostname())
	}
	return slices.Contains(list, origin.String())
}

func isLoopback(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback()
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}
