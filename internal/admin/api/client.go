package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// maxBody is over five times what 65,535 ports on both protocols come to.
const maxBody = 256 << 20

// Dialer opens a connection to one admin port.
type Dialer func(context.Context) (net.Conn, error)

// Client reads one edge. Each call lasts as long as its context allows.
type Client struct {
	Name string // of the edge, for messages: its Pod's, or its address
	http http.Client
}

// NewClient returns a client that reaches its edge by dial, and never through a proxy.
func NewClient(name string, dial Dialer) *Client {
	return &Client{Name: name, http: http.Client{
		Transport: &http.Transport{
			DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
			DisableKeepAlives: true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// At returns a client for the admin port at HOST:PORT.
func At(addr string) *Client {
	return NewClient(addr, func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", addr) })
}

// Edge returns the edge's own state and totals.
func (c *Client) Edge(ctx context.Context) (body Edge, err error) {
	err = c.get(ctx, "/status", "", &body)
	return body, err
}

// Routes returns a server's routes, or all of them if server is empty.
func (c *Client) Routes(ctx context.Context, server string) ([]Route, error) {
	var body Routes
	err := c.get(ctx, "/routes", server, &body)
	return body.Routes, err
}

// Sessions returns a server's sessions.
func (c *Client) Sessions(ctx context.Context, server string) ([]Session, error) {
	var body Sessions
	err := c.get(ctx, "/sessions", server, &body)
	return body.Sessions, err
}

func (c *Client) get(ctx context.Context, path, server string, body any) error {
	target := url.URL{Scheme: "http", Host: "localhost", Path: path}
	if server != "" {
		target.RawQuery = url.Values{"server": {server}}.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Name, errors.Unwrap(err)) // without the URL, whose host is made up
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound:
		return fmt.Errorf("%s has no %s: it isn't an edge's admin port, or the edge is older than this command", c.Name, path)
	default:
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 300)) // the status is enough without it
		return fmt.Errorf("%s answers %d: %q", c.Name, response.StatusCode, strings.TrimSpace(string(reason)))
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxBody)).Decode(body); err != nil {
		return fmt.Errorf("%s: read %s: %w", c.Name, path, err)
	}
	return nil
}
