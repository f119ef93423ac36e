package snowflake

import (
	"bytes"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/youmark/pkcs8"

	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
)

var errKeyFormat = errors.New("it is not an RSA private key in PEM or base64 DER; give the key whose public half is set on the Snowflake user")

func (c Config) privateKey(dir string) (*rsa.PrivateKey, error) {
	source, text := "private_key", []byte(c.PrivateKey)
	switch {
	case c.PrivateKey != "" && c.PrivateKeyPath != "":
		return nil, errors.New("the Snowflake profile has both private_key and private_key_path; remove one")
	case strings.Contains(c.PrivateKeyPath, "PRIVATE KEY"):
		return nil, errors.New("private_key_path holds a key instead of a path; move it to private_key")
	case c.PrivateKeyPath != "":
		path, err := sqldb.Resolve(c.PrivateKeyPath, dir)
		if err == nil {
			text, err = os.ReadFile(path)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read the private key; check private_key_path in profiles.yml: %w", err)
		}
		source = path
	}
	key, err := parseKey(text, []byte(c.PrivateKeyPassphrase))
	if err != nil {
		return nil, fmt.Errorf("cannot use the key in %s: %w", source, err)
	}
	return key, nil
}

// parseKey reads a PKCS #8 or PKCS #1 key, encrypted or not.
func parseKey(text, passphrase []byte) (*rsa.PrivateKey, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	text = bytes.ReplaceAll(text, []byte(`\n`), []byte("\n")) // as environment variables often hold it
	block, _ := pem.Decode(bytes.TrimSpace(text))
	if block == nil {
		der, err := base64.StdEncoding.DecodeString(string(bytes.Join(bytes.Fields(text), nil)))
		if err != nil {
			return nil, errKeyFormat
		}
		block = &pem.Block{Bytes: der}
	}
	if key, err := pkcs8.ParsePKCS8PrivateKeyRSA(block.Bytes); err == nil {
		return key, nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
		return key, nil
	}
	// Bare DER does not say whether it is encrypted.
	encrypted := block.Type == "" || block.Type == "ENCRYPTED PRIVATE KEY" || block.Headers["DEK-Info"] != ""
	switch {
	case !encrypted:
		return nil, errKeyFormat
	case len(passphrase) == 0:
		return nil, errors.New("it is encrypted or damaged; set private_key_passphrase in profiles.yml")
	}
	key, err := decryptKey(block, passphrase)
	if err != nil {
		return nil, fmt.Errorf("check private_key_passphrase, or encrypt the key again with `openssl pkcs8 -topk8 -v2 aes256`: %w", err)
	}
	return key, nil
}

func decryptKey(block *pem.Block, passphrase []byte) (key *rsa.PrivateKey, err error) {
	defer func() {
		if recover() != nil { // the pkcs8 package panics on a partial cipher block
			err = errors.New("the key is damaged")
		}
	}()
	if block.Headers["DEK-Info"] == "" {
		return pkcs8.ParsePKCS8PrivateKeyRSA(block.Bytes, passphrase)
	}
	der, err := x509.DecryptPEMBlock(block, passphrase) //nolint:staticcheck // dbt accepts keys in this old form
	if err != nil {
		return nil, err
	}
	if key, err = x509.ParsePKCS1PrivateKey(der); err != nil {
		return nil, x509.IncorrectPasswordError
	}
	return key, nil
}
