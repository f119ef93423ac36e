// Package webapi holds what the back ends that speak HTTP share: bearer tokens, retries and polling.
package webapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"time"

	"golang.org/x/oauth2"

	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// loginTimeout bounds a request for a token, which the token libraries send without the caller's context.
const loginTimeout = 30 * time.Second

// LoginContext returns the context for a token source. It outlives ctx, since tokens are renewed long after Open.
func LoginContext(ctx context.Context) context.Context {
	return context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Transport: transport(ctx), Timeout: loginTimeout})
}

// transport is that of the context's oauth2.HTTPClient, or the default.
func transport(ctx context.Context) http.RoundTripper {
	if client, ok := ctx.Value(oauth2.HTTPClient).(*http.Client); ok && client.Transport != nil {
		return client.Transport
	}
	return http.DefaultTransport
}

// Session sends requests with a bearer token.
type Session struct {
	tokens  oauth2.TokenSource
	base    http.RoundTripper
	header  http.Header
	options warehouse.Options
}

// NewSession returns a Session that adds header to each request.
func NewSession(ctx context.Context, tokens oauth2.TokenSource, header http.Header, options warehouse.Options) *Session {
	return &Session{tokens: oauth2.ReuseTokenSource(nil, tokens), base: transport(ctx), header: header, options: options}
}

// Client follows no redirect, which would take the token to another host.
func (s *Session) Client() *http.Client {
	return &http.Client{Transport: s, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// RoundTrip implements http.RoundTripper.
func (s *Session) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := s.Token(request.Context())
	if err != nil {
		if request.Body != nil {
			err = errors.Join(err, request.Body.Close())
		}
		return nil, err
	}
	request = request.Clone(request.Context())
	maps.Copy(request.Header, s.header)
	request.Header.Set("User-Agent", warehouse.QueryTag)
	token.SetAuthHeader(request)
	return s.base.RoundTrip(request)
}

// Token returns a valid token, or gives up waiting for one when ctx ends.
func (s *Session) Token(ctx context.Context) (*oauth2.Token, error) {
	var token *oauth2.Token
	done := make(chan error, 1)
	go func() {
		var err error
		token, err = s.tokens.Token()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("no access token: %w", err)
		}
	}
	s.options.NoteToken(token.AccessToken)
	return token, nil
}

// CutShort reports whether a reply was empty or not whole JSON.
func CutShort(err error) bool {
	_, malformed := errors.AsType[*json.SyntaxError](err)
	return malformed || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
