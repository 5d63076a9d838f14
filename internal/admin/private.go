package admin

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
)

// private serves only those who are on this host, or in this pod. That is where
// a port-forward comes from, so the cluster's RBAC decides who may ask.
//
// A mesh's proxy calls from loopback too, but to the pod's address. A web page
// can make a browser call loopback, but only by a name of the page's own.
func private(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
		if !loopback(r.RemoteAddr) || !loopback(local.String()) || !loopback(r.Host) {
			http.Error(w, "this is only served on loopback: ask on the relay's own host, or through a kubeconfig or kubectl port-forward", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func loopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	addr, _ := netip.ParseAddr(host) // the zero address is not loopback
	return addr.IsLoopback() || host == "localhost"
}
