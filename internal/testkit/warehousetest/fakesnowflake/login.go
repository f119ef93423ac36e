//go:build cgo

package fakesnowflake

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const samlAssertion = "fake-saml-assertion"

// Login is the body of a login request.
type Login struct {
	Account       string `json:"ACCOUNT_NAME"`
	User          string `json:"LOGIN_NAME"`
	Authenticator string `json:"AUTHENTICATOR"`
	Password      string `json:"PASSWORD"`
	Token         string `json:"TOKEN"`
	SAML          string `json:"RAW_SAML_RESPONSE"`
	BrowserPort   string `json:"BROWSER_MODE_REDIRECT_PORT"`
	Parameters    struct {
		QueryTag     string `json:"QUERY_TAG"`
		Timeout      string `json:"STATEMENT_TIMEOUT_IN_SECONDS"`
		ResultFormat string `json:"GO_QUERY_RESULT_FORMAT"`
		MFAToken     bool   `json:"CLIENT_REQUEST_MFA_TOKEN"`
	} `json:"SESSION_PARAMETERS"`
	Environment struct {
		Platform []string `json:"PLATFORM"`
	} `json:"CLIENT_ENVIRONMENT"`
}

type session struct {
	token   string
	expired bool
	tag     string
}

// SetPublicKey lets the user log in with the matching private key.
func (s *Server) SetPublicKey(key *rsa.PublicKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.key = key
}

// ExpireTokens makes every session's token stale, so that its client must renew it.
func (s *Server) ExpireTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, session := range s.sessions {
		session.expired = true
	}
}

func (s *Server) login(w http.ResponseWriter, r *http.Request) {
	var body struct{ Data Login }
	if !decode(w, r, &body) {
		return
	}
	login := body.Data
	if !slices.Equal(login.Environment.Platform, []string{"disabled"}) {
		s.t.Errorf("the driver's platform detection is on: PLATFORM is %q", login.Environment.Platform)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen.Logins = append(s.seen.Logins, login)
	if code, message := s.authenticate(login); code != "" {
		refuse(w, code, message)
		return
	}
	master, opened := rand.Text(), &session{token: rand.Text(), tag: login.Parameters.QueryTag}
	s.sessions[master] = opened
	succeed(w, object{"token": opened.token, "masterToken": master, "sessionId": len(s.seen.Logins)})
}

// authenticate returns the code and message of a refusal. The message repeats the credential, as a careless proxy
// might, so that tests can see the client hide it.
func (s *Server) authenticate(login Login) (code, message string) {
	var ok bool
	switch login.Authenticator {
	case "":
		code, message = "390100", "Incorrect username or password was specified."
		ok = login.User == User && login.Password == Password || strings.Contains(login.SAML, samlAssertion)
	case "SNOWFLAKE_JWT":
		code, message, ok = "390144", "JWT token is invalid.", s.signed(login.Token)
	case "OAUTH", "PROGRAMMATIC_ACCESS_TOKEN":
		code, message, ok = "390303", "Invalid OAuth access token.", login.Token == AccessToken
	default:
		code, message, ok = "390190", "The identity provider refused the login.", login.Token == samlAssertion
	}
	if ok && login.Account == Account {
		return "", ""
	}
	if login.Authenticator == "SNOWFLAKE_JWT" {
		return code, message
	}
	return code, fmt.Sprintf("%s [%s%s]", message, login.Password, login.Token)
}

// signed reports whether a JWT bears the user's RS256 signature.
func (s *Server) signed(token string) bool {
	dot := strings.LastIndexByte(token, '.')
	signature, err := base64.RawURLEncoding.DecodeString(token[dot+1:])
	if dot < 0 || err != nil || s.key == nil {
		return false
	}
	digest := sha256.Sum256([]byte(token[:dot]))
	return rsa.VerifyPKCS1v15(s.key, crypto.SHA256, digest[:], signature) == nil
}

// identityProvider starts an Okta or a browser login. For the latter it also plays the browser, which hands the
// assertion to the port that the driver listens on.
func (s *Server) identityProvider(w http.ResponseWriter, r *http.Request) {
	var body struct{ Data Login }
	if !decode(w, r, &body) {
		return
	}
	if port := body.Data.BrowserPort; port != "" {
		s.queries.Go(func() {
			request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, "http://127.0.0.1:"+port+"/?token="+samlAssertion, nil)
			if err != nil {
				return
			}
			if response, err := http.DefaultClient.Do(request); err == nil {
				defer response.Body.Close()
			}
		})
	}
	succeed(w, object{"tokenUrl": s.URL + "/okta/token", "ssoUrl": s.URL + "/okta/sso", "proofKey": "proof"})
}

func (s *Server) oktaToken(w http.ResponseWriter, r *http.Request) {
	var body struct{ Username, Password string }
	if !decode(w, r, &body) {
		return
	}
	if body.Username != User || body.Password != Password {
		w.WriteHeader(http.StatusUnauthorized)
	}
	reply(w, object{"sessionToken": "one-time"})
}

func (s *Server) oktaForm(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprintf(w, `<form action="%s/fed/login"><input name="SAMLResponse" value="%s"></form>`, s.URL, samlAssertion)
}

func (s *Server) refresh(w http.ResponseWriter, r *http.Request) {
	id, secret, _ := r.BasicAuth()
	if id != ClientID || secret != ClientSecret || r.FormValue("grant_type") != "refresh_token" || r.FormValue("refresh_token") != RefreshToken {
		http.Error(w, "invalid_grant "+r.FormValue("refresh_token"), http.StatusBadRequest)
		return
	}
	reply(w, object{"access_token": AccessToken, "token_type": "Bearer", "expires_in": 600})
}

func (s *Server) renew(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	master := bearer(r)
	session := s.sessions[master]
	if session == nil {
		refuse(w, "390114", "Authentication token has expired. The user must authenticate again.")
		return
	}
	s.seen.Renewals++
	session.token, session.expired = rand.Text(), false
	succeed(w, object{"sessionToken": session.token, "masterToken": master})
}

func (s *Server) logout(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for master, session := range s.sessions {
		if session.token == bearer(r) {
			delete(s.sessions, master)
		}
	}
	succeed(w, nil)
}

// authorize returns the request's session, or refuses the request and returns nil. The caller holds s.mu.
func (s *Server) authorize(w http.ResponseWriter, r *http.Request) *session {
	for _, session := range s.sessions {
		if session.token == bearer(r) && !session.expired {
			return session
		}
	}
	refuse(w, "390112", "Your session has expired. Please login again.")
	return nil
}

func bearer(r *http.Request) string {
	return strings.Trim(strings.TrimPrefix(r.Header.Get("Authorization"), "Snowflake Token="), `"`)
}
