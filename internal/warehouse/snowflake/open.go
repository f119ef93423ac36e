package snowflake

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/snowflakedb/gosnowflake"

	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
	"github.com/incrementalize/incrementalize/telemetry"
)

const (
	defaultLoginTimeout = 20 * time.Second
	approvalTimeout     = 2 * time.Minute // for a person to answer a prompt
	// roundTripTimeout is above the 45 seconds for which Snowflake holds the request of a running query.
	roundTripTimeout = time.Minute
	retries          = 3
)

// quietDriver stops the driver from probing cloud metadata addresses and from logging to standard error.
var quietDriver = sync.OnceValue(func() error {
	gosnowflake.GetLogger().SetOutput(io.Discard)
	return os.Setenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
})

// Open logs in once, so that a browser or MFA prompt appears at most once; concurrent queries share that session.
// It switches off gosnowflake's logging and platform detection for the whole process.
//
// Snowflake has no read-only transactions. Query refuses whatever is not a single SELECT or SHOW, and only the role's
// grants can enforce more.
func Open(ctx context.Context, config Config, options warehouse.Options) (telemetry.Source, error) {
	if err := cmp.Or(quietDriver(), config.require("account")); err != nil {
		return nil, err
	}
	cfg := config.driverConfig(sqldb.Timeout(options))
	if err := config.setCredentials(ctx, &cfg, options.Dir); err != nil {
		return nil, err
	}
	options.NoteToken(cfg.Token)
	session, err := abandonable(ctx, func() (driver.Conn, error) {
		return gosnowflake.NewConnector(gosnowflake.SnowflakeDriver{}, cfg).Connect(ctx)
	})
	if err != nil {
		return nil, cmp.Or(ctx.Err(), explainLogin(config, err))
	}

	// The pool's connections borrow the session's tokens, and leave it open when they close.
	pooled := cfg
	pooled.Authenticator, pooled.Params = gosnowflake.AuthTypeTokenAccessor, nil
	pooled.KeepSessionAlive = true //nolint:staticcheck // nothing replaces it in this major version
	db := sql.OpenDB(gosnowflake.NewConnector(gosnowflake.SnowflakeDriver{}, pooled))
	return &connection{db: db, session: session, config: config, options: options}, nil
}

func (c Config) loginTimeout() time.Duration {
	timeout := cmp.Or(time.Duration(c.ConnectTimeout)*time.Second, defaultLoginTimeout)
	if c.uses("username_password_mfa") {
		return max(timeout, approvalTimeout)
	}
	return timeout
}

func (c Config) uses(authenticator string) bool {
	return strings.EqualFold(c.Authenticator, authenticator)
}

func (c Config) driverConfig(timeout time.Duration) gosnowflake.Config {
	account, _, _ := strings.Cut(c.account(), ".")
	return gosnowflake.Config{
		Account: account, User: c.User, Role: c.Role, Warehouse: c.Warehouse, Database: c.Database, Schema: c.Schema,
		Protocol: cmp.Or(c.Protocol, "https"), Host: c.host(), Port: cmp.Or(c.Port, 443),
		ProxyHost: c.ProxyHost, ProxyPort: c.ProxyPort,
		DisableOCSPChecks: c.InsecureMode || c.Protocol == "http",

		Application:      warehouse.QueryTag,
		DisableTelemetry: true,
		TokenAccessor:    &tokens{},
		// A developer's schema does not exist until dbt first builds into it.
		ValidateDefaultParameters: gosnowflake.ConfigBoolFalse,
		// As dbt does, keep the proof of a browser or MFA login if the account allows, to spare the next prompt.
		ClientStoreTemporaryCredential: configBool(c.uses("externalbrowser")),
		ClientRequestMfaToken:          configBool(c.uses("username_password_mfa")),

		LoginTimeout:   c.loginTimeout(),
		ClientTimeout:  max(roundTripTimeout, c.loginTimeout()),
		RequestTimeout: timeout,
		MaxRetryCount:  retries,
		Params: map[string]*string{
			"query_tag": new(warehouse.QueryTag),
			// This stops a query even if we die before cancelling it.
			"statement_timeout_in_seconds": new(strconv.Itoa(int(timeout.Seconds()) + 5)),
			// From Arrow, the driver passes scaled numbers through floating point.
			"go_query_result_format": new("json"),
		},
	}
}

func configBool(on bool) gosnowflake.ConfigBool {
	if on {
		return gosnowflake.ConfigBoolTrue
	}
	return gosnowflake.ConfigBoolFalse
}

func explainLogin(config Config, err error) error {
	remedy := "check account in profiles.yml, and the network"
	if refusal, ok := errors.AsType[*gosnowflake.SnowflakeError](err); ok {
		switch refusal.Number {
		case codeWrongPassword:
			remedy = "check user and password in profiles.yml"
		case codeInvalidJWT:
			remedy = "check that the private key matches the user's RSA_PUBLIC_KEY, and that the clock is right"
		case codeInvalidOAuthToken, codeExpiredOAuthToken:
			remedy = "get a new token and put it in profiles.yml"
		default:
			remedy = "check the profile with `dbt debug`"
		}
	}
	return fmt.Errorf("cannot log in to %v; %s: %w", config, remedy, err)
}

// tokens holds the session that all connections share. Its Lock is held by the one that renews the session.
type tokens struct {
	renewal sync.Mutex

	mu              sync.Mutex
	session, master string
	id              int64
}

func (t *tokens) GetTokens() (session, master string, id int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.session, t.master, t.id
}

func (t *tokens) SetTokens(session, master string, id int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.session, t.master, t.id = session, master, id
}

func (t *tokens) Lock() error {
	t.renewal.Lock()
	return nil
}

func (t *tokens) Unlock() { t.renewal.Unlock() }
