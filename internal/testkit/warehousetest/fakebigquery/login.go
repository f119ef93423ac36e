//go:build cgo

package fakebigquery

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/jws" //nolint:staticcheck // it is what the client signs with

	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/emulator"
)

// The fake project's credentials.
const (
	AccessToken  = "fake-access-token"
	RefreshToken = "fake-refresh-token"
	ClientID     = "fake-client"
	ClientSecret = "fake-client-secret"

	// AccountToken is given for the key that NewKey made.
	AccountToken = "fake-account-token"
	// ImpersonatedToken is given to whoever asks to act as Impersonated.
	Impersonated      = "prod@acme-analytics.iam.gserviceaccount.com"
	ImpersonatedToken = "fake-impersonated-token"
)

// Context makes Google's libraries send every request to the fake, even one whose address they do not let us choose.
func (s *Server) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: redirector(strings.TrimPrefix(s.URL, "http://"))})
}

type redirector string

func (host redirector) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Scheme, r.URL.Host = "http", string(host)
	return http.DefaultTransport.RoundTrip(r)
}

// NewKey returns a service account's key file, and revokes the one before.
func (s *Server) NewKey(t testing.TB) []byte {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.key = &key.PublicKey
	file, err := json.Marshal(object{
		"type": "service_account", "project_id": Project, "client_email": "dbt@acme-analytics.iam.gserviceaccount.com", "token_uri": s.URL + "/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func (s *Server) token(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.key != nil && jws.Verify(r.FormValue("assertion"), s.key) == nil:
		emulator.Reply(w, http.StatusOK, object{"access_token": AccountToken, "expires_in": 3600})
	case r.FormValue("refresh_token") == RefreshToken && r.FormValue("client_id") == ClientID && r.FormValue("client_secret") == ClientSecret:
		emulator.Reply(w, http.StatusOK, object{"access_token": AccessToken, "expires_in": 3600})
	default: // it echoes a secret, to test that the client does not
		emulator.Reply(w, http.StatusBadRequest, object{"error": "invalid_grant", "error_description": "refused " + r.FormValue("refresh_token")})
	}
}

func impersonate(r *http.Request) (object, error) {
	if r.PathValue("call") != Impersonated+":generateAccessToken" {
		return nil, &apiError{http.StatusForbidden, "forbidden", "Permission 'iam.serviceAccounts.getAccessToken' denied"}
	}
	return object{"accessToken": ImpersonatedToken, "expireTime": time.Now().Add(time.Hour).Format(time.RFC3339)}, nil
}

// authorized checks a request's token, and writes the answer to it.
func (s *Server) authorized(answer func(*http.Request) (object, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		s.mu.Lock()
		s.seen.Token, s.seen.QuotaProject = token, r.Header.Get("X-Goog-User-Project")
		s.mu.Unlock()
		var body object
		var err error = &apiError{http.StatusUnauthorized, "authError", "Invalid Credentials: " + token}
		if slices.Contains([]string{AccessToken, AccountToken, ImpersonatedToken}, token) {
			body, err = answer(r)
		}
		if err == nil {
			emulator.Reply(w, http.StatusOK, body)
			return
		}
		refusal, ok := errors.AsType[*apiError](err)
		if !ok {
			refusal = &apiError{http.StatusBadRequest, "invalidQuery", err.Error()}
		}
		emulator.Reply(w, refusal.status, object{"error": object{
			"code": refusal.status, "message": refusal.message, "errors": []object{{"reason": refusal.reason, "message": refusal.message}},
		}})
	}
}
