package snowflake

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/snowflakedb/gosnowflake"
	"golang.org/x/oauth2"
)

// setCredentials fills in the driver's login method from the profile's.
func (c Config) setCredentials(ctx context.Context, cfg *gosnowflake.Config, dir string) (err error) {
	method := strings.ToLower(c.Authenticator)
	if c.PrivateKey != "" || c.PrivateKeyPath != "" {
		method = "snowflake_jwt" // as in dbt, a key wins over any other method
	}
	cfg.Password, cfg.Token = c.Password, c.Token
	switch method {
	case "", "snowflake":
		return c.require("user", "password")
	case "snowflake_jwt":
		cfg.Authenticator = gosnowflake.AuthTypeJwt
		if cfg.PrivateKey, err = c.privateKey(dir); err != nil {
			return err
		}
		return c.require("user")
	case "oauth", "jwt":
		cfg.Authenticator = gosnowflake.AuthTypeOAuth
		if err := c.require("token"); err != nil || method == "jwt" || c.OAuthClientID == "" || c.OAuthClientSecret == "" {
			return err
		}
		cfg.Token, err = c.refresh(ctx, cfg)
		return err
	case "programmatic_access_token":
		cfg.Authenticator = gosnowflake.AuthTypePat
		return c.require("token")
	case "externalbrowser":
		cfg.Authenticator = gosnowflake.AuthTypeExternalBrowser
		return nil
	case "username_password_mfa":
		cfg.Authenticator = gosnowflake.AuthTypeUsernamePasswordMFA
		return c.require("user", "password")
	}
	// The password goes to this URL, so it must be no less secure than the account's own.
	okta, err := url.Parse(c.Authenticator)
	if err != nil || okta.Host == "" || okta.Scheme != "https" && okta.Scheme != cfg.Protocol {
		return fmt.Errorf("the authenticator %q is not supported; in profiles.yml use a password, a key pair, oauth, jwt, "+
			"programmatic_access_token, externalbrowser, username_password_mfa or an https Okta URL", c.Authenticator)
	}
	cfg.Authenticator, cfg.OktaURL = gosnowflake.AuthTypeOkta, okta
	cfg.DisableSamlURLCheck = gosnowflake.ConfigBoolFalse // left unset, the driver skips the check
	return c.require("user", "password")
}

// require names the first of the profile's fields that is empty.
func (c Config) require(fields ...string) error {
	values := map[string]string{"account": c.Account, "user": c.User, "password": c.Password, "token": c.Token}
	for _, field := range fields {
		if strings.TrimSpace(values[field]) == "" {
			return fmt.Errorf("the Snowflake profile has no %s; set it in profiles.yml, or pass --offline", field)
		}
	}
	return nil
}

// refresh exchanges the profile's refresh token for an access token.
func (c Config) refresh(ctx context.Context, cfg *gosnowflake.Config) (string, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if c.ProxyHost != "" {
		transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: net.JoinHostPort(c.ProxyHost, strconv.Itoa(c.ProxyPort))})
	}
	client := &http.Client{
		Timeout:       c.loginTimeout(),
		Transport:     basicAuth{id: c.OAuthClientID, secret: c.OAuthClientSecret, next: transport},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	endpoint := url.URL{Scheme: cfg.Protocol, Host: net.JoinHostPort(cfg.Host, strconv.Itoa(cfg.Port)), Path: "/oauth/token-request"}
	exchange := oauth2.Config{Endpoint: oauth2.Endpoint{TokenURL: endpoint.String(), AuthStyle: oauth2.AuthStyleInHeader}}

	ctx = context.WithValue(ctx, oauth2.HTTPClient, client)
	token, err := exchange.TokenSource(ctx, &oauth2.Token{RefreshToken: c.Token}).Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return "", fmt.Errorf("the OAuth refresh token was refused (%s); authorize again and update token in profiles.yml", refusal.Response.Status)
	}
	if err != nil {
		return "", fmt.Errorf("cannot refresh the OAuth token; check account in profiles.yml, and the network: %w", err)
	}
	return token.AccessToken, nil
}

// basicAuth sends the client's id and secret as they are. The oauth2 package would percent-encode them first, and
// Snowflake's are base64.
type basicAuth struct {
	id, secret string
	next       http.RoundTripper
}

func (b basicAuth) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.SetBasicAuth(b.id, b.secret)
	return b.next.RoundTrip(request)
}
