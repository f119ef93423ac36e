//go:build cgo

package snowflake_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/youmark/pkcs8"
	"go.yaml.in/yaml/v3"

	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
	fake "github.com/incrementalize/incrementalize/internal/testkit/warehousetest/fakesnowflake"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/snowflake"
)

const passphrase = "open-sesame"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func armor(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// profile is the fake's, without its password and with more fields in YAML.
func profile(t *testing.T, account *fake.Server, fields string) snowflake.Config {
	t.Helper()
	config := account.Config()
	config.Password = ""
	if err := yaml.Unmarshal([]byte("{"+fields+"}"), &config); err != nil {
		t.Fatal(err)
	}
	return config
}

func TestLogin(t *testing.T) {
	account, dir := fake.Start(t), t.TempDir()
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	account.SetPublicKey(&key.PublicKey)
	plain, encrypted := must(x509.MarshalPKCS8PrivateKey(key)), must(pkcs8.MarshalPrivateKey(key, []byte(passphrase), nil))
	//nolint:staticcheck // users have keys in this old form
	legacy := must(x509.EncryptPEMBlock(rand.Reader, "RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key), []byte(passphrase), x509.PEMCipherAES128))
	for name, content := range map[string][]byte{
		"plain.p8":     armor("PRIVATE KEY", plain),
		"notepad.p8":   []byte("\ufeff" + strings.ReplaceAll(string(armor("PRIVATE KEY", plain)), "\n", "\r\n")),
		"encrypted.p8": armor("ENCRYPTED PRIVATE KEY", encrypted),
		"pkcs1.pem":    armor("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)),
		"legacy.pem":   pem.EncodeToMemory(legacy),
		"public.pem":   armor("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(&key.PublicKey))),
		"other.p8":     armor("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(must(rsa.GenerateKey(rand.Reader, 2048))))),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const (
		password = "password: " + fake.Password
		unlock   = ", private_key_passphrase: " + passphrase
		client   = "authenticator: oauth, oauth_client_id: " + fake.ClientID + ", oauth_client_secret: " + fake.ClientSecret
		jwt      = "SNOWFLAKE_JWT"
	)
	for _, test := range []struct{ name, fields, authenticator, err string }{
		{name: "password", fields: password},
		{name: "account with a region", fields: password + ", account: acme_test.eu-west-1"},
		{name: "MFA", fields: password + ", authenticator: username_password_mfa"},
		{name: "Okta", fields: password + ", authenticator: '" + account.URL + "'"},
		{name: "key file", fields: "private_key_path: plain.p8", authenticator: jwt},
		{name: "key file from Notepad", fields: "private_key_path: notepad.p8, private_key_passphrase: ''", authenticator: jwt},
		{name: "encrypted key file", fields: "private_key_path: encrypted.p8" + unlock, authenticator: jwt},
		{name: "PKCS 1 key", fields: "private_key_path: pkcs1.pem", authenticator: jwt},
		{name: "encrypted PKCS 1 key", fields: "private_key_path: legacy.pem" + unlock, authenticator: jwt},
		{name: "inline key", fields: fmt.Sprintf("private_key: %q", armor("PRIVATE KEY", plain)), authenticator: jwt},
		{name: "encrypted DER key", fields: "private_key: " + base64.StdEncoding.EncodeToString(encrypted) + unlock, authenticator: jwt},
		{name: "OAuth", fields: "authenticator: oauth, user: '', token: " + fake.AccessToken, authenticator: "OAUTH"},
		{name: "OAuth refresh", fields: client + ", token: " + fake.RefreshToken, authenticator: "OAUTH"},
		{name: "jwt", fields: "authenticator: jwt, token: " + fake.AccessToken, authenticator: "OAUTH"},
		{name: "access token", fields: "authenticator: programmatic_access_token, token: " + fake.AccessToken, authenticator: "PROGRAMMATIC_ACCESS_TOKEN"},

		{name: "no account", fields: password + ", account: ''", err: "has no account"},
		{name: "no password", err: "has no password"},
		{name: "no token", fields: "authenticator: oauth", err: "has no token"},
		{name: "wrong password", fields: "password: wrong-secret", err: "check user and password"},
		{name: "expired token", fields: "authenticator: oauth, token: stale-secret", err: "get a new token"},
		{name: "expired refresh token", fields: client + ", token: stale-secret", err: "authorize again"},
		{name: "unknown method", fields: "authenticator: carrier_pigeon", err: "not supported"},
		{name: "another user's key", fields: "private_key_path: other.p8", err: "RSA_PUBLIC_KEY"},
		{name: "no passphrase", fields: "private_key_path: encrypted.p8", err: "set private_key_passphrase"},
		{name: "wrong passphrase", fields: "private_key_path: encrypted.p8, private_key_passphrase: wrong-secret", err: "check private_key_passphrase"},
		{name: "public key", fields: "private_key_path: public.pem", err: "not an RSA private key"},
		{name: "missing key", fields: "private_key_path: absent.p8", err: "check private_key_path"},
		{name: "two keys", fields: "private_key_path: plain.p8, private_key: some-secret", err: "remove one"},
	} {
		t.Run(test.name, func(t *testing.T) {
			config := profile(t, account, test.fields)
			if printed := fmt.Sprintf("%#v", config); printed != strings.TrimSuffix("Snowflake account "+config.Account+" as "+config.User, " as ") {
				t.Errorf("printed %s", printed)
			}
			if test.err != "" {
				_, err := snowflake.Open(t.Context(), config, warehouse.Options{Dir: dir})
				warehousetest.WantError(t, err, test.err, config.PrivateKey, config.PrivateKeyPassphrase)
				return
			}
			before := len(account.Seen().Logins)
			wantOne(t, warehousetest.Connect(t, snowflake.Open, config, warehouse.Options{Dir: dir}))
			logins := account.Seen().Logins[before:]
			if len(logins) != 1 || logins[0].Authenticator != test.authenticator || logins[0].Parameters.MFAToken != (test.name == "MFA") {
				t.Errorf("got the logins %+v", logins)
			}
		})
	}
	if open := account.Seen().OpenSessions; open != 0 {
		t.Errorf("%d sessions were left open", open)
	}
}

// useBrowser puts a script in place of the program that opens a browser.
func useBrowser(t *testing.T, script string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the browser can be replaced only on Linux")
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "xdg-open"), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func TestBrowserLogin(t *testing.T) {
	account, visited := fake.Start(t), filepath.Join(t.TempDir(), "visited")
	useBrowser(t, `echo "$1" >> '`+visited+`'`)
	w := warehousetest.Connect(t, snowflake.Open, profile(t, account, "authenticator: externalbrowser"), warehouse.Options{})
	queryTogether(t, w)
	if pages := string(must(os.ReadFile(visited))); pages != account.URL+"/okta/sso\n" {
		t.Errorf("the browser opened %q, want one page", pages)
	}
}

func TestCancelledLogin(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := snowflake.Open(ctx, fake.Start(t).Config(), warehouse.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}
