package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// maxBody is over five times what 65,535 ports on both protocols come to.
const maxBody = 256 << 20

// ErrNoSuchPath is in the error for a path that the process doesn't serve.
var ErrNoSuchPath = errors.New("it isn't an edge's admin port, or the edge is older than this command")

// ErrRefused is in the error for a path that the process doesn't serve to this caller.
var ErrRefused = errors.New("in a cluster, leave --admin out to read it by port-forward")

// Dialer opens a connection to one admin port.
type Dialer func(context.Context) (net.Conn, error)

// Client reads one admin port. Each call lasts as long as its context allows.
type Client struct {
	Name string // of the process, for messages: its Pod's, or its address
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

// Agent returns an agent's state, and its Pods.
func (c *Client) Agent(ctx context.Context) (body Agent, err error) {
	err = c.get(ctx, "/pods", "", &body)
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

// Metrics returns the lines of /metrics that start with one of the prefixes.
func (c *Client) Metrics(ctx context.Context, prefixes ...string) (page []byte, err error) {
	err = c.read(ctx, "/metrics", nil, func(body io.Reader) error {
		lines := bufio.NewScanner(body)
		for lines.Scan() {
			if slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(lines.Bytes(), []byte(prefix)) }) {
				page = append(append(page, lines.Bytes()...), '\n')
			}
		}
		return lines.Err()
	})
	return page, err
}

func (c *Client) get(ctx context.Context, path, server string, body any) error {
	return c.query(ctx, path, serverQuery(server), body)
}

func serverQuery(server string) url.Values {
	if server == "" {
		return url.Values{}
	}
	return url.Values{"server": {server}}
}

func (c *Client) query(ctx context.Context, path string, query url.Values, body any) error {
	return c.read(ctx, path, query, func(r io.Reader) error { return json.NewDecoder(r).Decode(body) })
}

func (c *Client) read(ctx context.Context, path string, query url.Values, decode func(io.Reader) error) error {
	target := url.URL{Scheme: "http", Host: "localhost", Path: path, RawQuery: query.Encode()}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Name, errors.Unwrap(err)) // without the URL, whose host is made up
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return c.statusError(path, response)
	}
	if err := decode(io.LimitReader(response.Body, maxBody)); err != nil {
		return fmt.Errorf("%s: read %s: %w", c.Name, path, err)
	}
	return nil
}

func (c *Client) statusError(path string, response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 300)) // the status is enough without it
	reason := strings.TrimSpace(string(body))
	switch response.StatusCode {
	case http.StatusNotFound:
		return fmt.Errorf("%s has no %s: %w", c.Name, path, ErrNoSuchPath)
	case http.StatusForbidden:
		return fmt.Errorf("%s refuses %s: %q; %w", c.Name, path, reason, ErrRefused)
	}
	return fmt.Errorf("%s answers %d: %q", c.Name, response.StatusCode, reason)
}
