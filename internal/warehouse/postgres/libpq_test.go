package postgres_test

import (
	"testing"

	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/pgserver"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/postgres"
)

func TestLibpqsDemandsAreMetOrRefused(t *testing.T) {
	plain, encrypted := pgserver.Start(t, "ssl=off"), pgserver.Start(t, "ssl_max_protocol_version=TLSv1.2")
	for _, test := range []struct {
		server                   *pgserver.Server
		variable, value, sslmode string
		refusal                  string
	}{
		{plain, "PGREQUIRESSL", "1", "", "TLS"},
		{plain, "PGREQUIRESSL", "0", "", ""},
		{plain, "PGREQUIRESSL", "1", "disable", ""},
		{encrypted, "PGREQUIRESSL", "1", "", ""},
		{plain, "PGGSSENCMODE", "require", "", "PGGSSENCMODE"},
		{plain, "PGGSSENCMODE", "prefer", "", ""},
		{encrypted, "PGSSLMINPROTOCOLVERSION", "TLSv1.3", "require", "protocol version"},
		{encrypted, "PGSSLCRL", "revoked.pem", "require", "PGSSLCRL"},
	} {
		t.Run(test.variable+"="+test.value, func(t *testing.T) {
			t.Setenv(test.variable, test.value)
			config := test.server.Config()
			config.SSLMode = test.sslmode
			w, err := postgres.Open(t.Context(), config, warehouse.Options{})
			if err == nil {
				defer w.Close()
			}
			if test.refusal != "" {
				warehousetest.WantError(t, err, test.refusal)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}
