package webapi_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/oauth2"

	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/webapi"
)

func TestRetry(t *testing.T) {
	for _, test := range []struct {
		retryAfter string
		transient  bool
		calls      int
		waited     time.Duration
		want       error
	}{
		{"", false, 1, 0, errors.ErrUnsupported},
		{"", true, 6, 3100 * time.Millisecond, errors.ErrUnsupported},
		{"25", true, 3, time.Minute, context.DeadlineExceeded},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			start, calls := time.Now(), 0
			_, err := webapi.Retry(ctx,
				func(error) (http.Header, bool) { return http.Header{"Retry-After": {test.retryAfter}}, test.transient },
				func() (int, error) { calls++; return 0, errors.ErrUnsupported })
			if !errors.Is(err, test.want) || calls != test.calls || time.Since(start) != test.waited {
				t.Errorf("got %v after %d calls and %s, want %+v", err, calls, time.Since(start), test)
			}
		})
	}
}

type stuckSource chan struct{}

func (s stuckSource) Token() (*oauth2.Token, error) {
	<-s
	return nil, errors.ErrUnsupported
}

func TestCancellationEndsALogin(t *testing.T) {
	source := make(stuckSource)
	defer close(source)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := webapi.NewSession(ctx, source, nil, warehouse.Options{}).Token(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}

func TestTokenIsNotPassedOn(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusFound))
	defer server.Close()
	var noted string
	options := warehouse.Options{OnToken: func(tokens ...string) { noted = tokens[0] }}
	session := webapi.NewSession(t.Context(), oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "fake-token"}), nil, options)
	response, err := session.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusFound || noted != "fake-token" {
		t.Errorf("got the status %d and the error %q", response.StatusCode, noted)
	}
}
