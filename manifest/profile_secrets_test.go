package manifest

import (
	"slices"
	"testing"
)

func TestCredentialsAreFoundInEveryAdaptersSettings(t *testing.T) {
	output, err := parseYAML([]byte(`{
		user: no, keyfile: no, private_key_path: no, token_uri: no, sslkey: no, port: 1, unset_token: "{{ env_var('UNSET') }}",
		pass: a, password: "{{ env_var('DBT_ENV_SECRET_B') }}", private_key: c, private_key_passphrase: d, refresh_token: e, oauth_client_secret: f,
		secret_access_key: g, keyfile_json: {type: no, private_key: h}, settings: {s3_session_token: i}, secrets: [{type: s3, secret: j}],
		attach: [{path: "host=x password=k"}, {path: "postgres://u:l@x"}, {path: "password='m n'"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	r := renderer{secrets: true, getenv: func(name string) (string, bool) { return "b", name != "UNSET" }}
	equal(t, slices.Sorted(slices.Values(r.credentials("", output))), []string{"", "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m n"})
}
