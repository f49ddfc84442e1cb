// Package loopback tells which hosts are this machine itself.
package loopback

import (
	"net"
	"strings"
)

// Is reports whether a host, given without a port, can be reached from this machine only.
func Is(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
