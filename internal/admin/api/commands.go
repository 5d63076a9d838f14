package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// MisdirectedError is the answer of a process that doesn't keep the bans itself: a standby, or an edge that has a control plane.
type MisdirectedError struct{ error }

// Kick ends a player's sessions on one edge.
func (c *Client) Kick(ctx context.Context, request KickRequest) (body Ended, err error) {
	err = c.call(ctx, http.MethodPost, url.URL{Path: "/kick"}, request, &body)
	return body, err
}

// Ban adds a ban, or changes when it ends.
func (c *Client) Ban(ctx context.Context, request BanRequest) (body BanResult, err error) {
	err = c.call(ctx, http.MethodPost, url.URL{Path: "/bans"}, request, &body)
	return body, err
}

// Unban lifts a ban.
func (c *Client) Unban(ctx context.Context, request BanRequest) (body BanResult, err error) {
	err = c.call(ctx, http.MethodDelete, url.URL{Path: "/bans"}, request, &body)
	return body, err
}

// Bans returns the bans that overlap a network, or all of them if that is the zero Prefix.
func (c *Client) Bans(ctx context.Context, network netip.Prefix) ([]Ban, error) {
	target := url.URL{Path: "/bans"}
	if network.IsValid() {
		target.RawQuery = url.Values{"network": {network.String()}}.Encode()
	}
	var body Bans
	err := c.call(ctx, http.MethodGet, target, nil, &body)
	return body.Bans, err
}

// call sends a request, with a body unless that is nil, and decodes the answer.
func (c *Client) call(ctx context.Context, method string, target url.URL, body, answer any) error {
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return err
		}
	}
	target.Scheme, target.Host = "http", "localhost"
	request, err := http.NewRequestWithContext(ctx, method, target.String(), &encoded)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Name, errors.Unwrap(err)) // without the URL, whose host is made up
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound, http.StatusForbidden:
		return c.statusError(target.Path, response)
	case http.StatusMisdirectedRequest:
		return MisdirectedError{c.refusal(response)}
	default:
		return c.refusal(response)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxBody)).Decode(answer); err != nil {
		return fmt.Errorf("%s: read %s: %w", c.Name, target.Path, err)
	}
	return nil
}

// refusal is for an answer that is worded for the operator.
func (c *Client) refusal(response *http.Response) error {
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 1000)) // the status is enough without it
	if len(reason) == 0 {
		return fmt.Errorf("%s answers %d", c.Name, response.StatusCode)
	}
	return fmt.Errorf("%s: %s", c.Name, strings.TrimSpace(string(reason)))
}
