package web

import (
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/loopback"
)

// maxForm is room for the ids of the most steps that one undo takes.
const maxForm = 1 << 20

// protect passes on only what comes from the page's own script.
//
// The key is never put in a cookie: a browser sends those to every port of a host,
// so any server that an agent starts on loopback would be given it.
func (s *Site) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", shell().policy)
		header.Set("Content-Type", "text/html; charset=utf-8")
		header.Set("Cache-Control", "no-store")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")

		origin := r.Header.Get("Origin")
		key, isFromScript := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		switch {
		case !loopback.Is((&url.URL{Host: r.Host}).Hostname()), origin != "" && origin != "http://"+r.Host:
			http.Error(w, "This page answers only to its own address.", http.StatusForbidden)
		case isFromScript && s.isKey(key):
			r.Body = http.MaxBytesReader(w, r.Body, maxForm)
			next.ServeHTTP(w, r)
		case isFromScript || r.Method != http.MethodGet:
			http.Error(w, "Open the address that `chronoguard web` has printed.", http.StatusForbidden)
		default:
			// A bookmark has no key. Its shell finds the key that an open tab has, or asks for it.
			if !s.isKey(r.URL.Query().Get("key")) {
				w.WriteHeader(http.StatusForbidden)
			}
			_, _ = w.Write(shell().document) // the tab has gone
		}
	})
}

func (s *Site) isKey(given string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(s.key)) == 1
}
