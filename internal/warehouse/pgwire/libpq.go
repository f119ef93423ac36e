package pgwire

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// meetDemands applies the variables by which libpq, and so dbt, is told to protect a connection, and which pgx does
// not read. One that cannot be met is an error. See https://www.postgresql.org/docs/current/libpq-envars.html.
func (s Server) meetDemands(config *pgconn.Config) error {
	if !s.AsLibpq {
		return nil
	}
	if os.Getenv("PGGSSENCMODE") == "require" {
		return errors.New("PGGSSENCMODE=require asks for GSSAPI encryption, which is not supported; unset it, and use sslmode: require")
	}
	for _, name := range []string{"PGSSLCRL", "PGSSLCRLDIR", "PGREQUIREPEER"} {
		if os.Getenv(name) != "" {
			return fmt.Errorf("%s asks for a check of the server that is not supported; unset it to connect without that check", name)
		}
	}
	if strings.HasPrefix(os.Getenv("PGREQUIRESSL"), "1") && s.SSLMode == "" && os.Getenv("PGSSLMODE") == "" {
		config.Fallbacks = slices.DeleteFunc(config.Fallbacks, func(f *pgconn.FallbackConfig) bool {
			network, _ := pgconn.NetworkAddress(f.Host, f.Port)
			return f.TLSConfig == nil && network == "tcp"
		})
	}
	// Go already refuses anything older than TLS 1.2.
	if strings.EqualFold(os.Getenv("PGSSLMINPROTOCOLVERSION"), "TLSv1.3") {
		for _, f := range append(slices.Clip(config.Fallbacks), &pgconn.FallbackConfig{TLSConfig: config.TLSConfig}) {
			if f.TLSConfig != nil {
				f.TLSConfig.MinVersion = tls.VersionTLS13
			}
		}
	}
	return nil
}
