//go:build cgo

package fakedatabricks

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/emulator"
	"github.com/incrementalize/incrementalize/internal/warehouse/databricks"
)

// The fake workspace's names and credentials.
const (
	Catalog     = "analytics"
	WarehouseID = "0123456789abcdef"

	Token        = "fake-personal-token"
	ClientID     = "fake-client"
	ClientSecret = "fake-client-secret"
	// IssuedToken is given for ClientID and ClientSecret.
	IssuedToken = "fake-issued-token"
)

// The routes that a Hiccup can name.
const (
	Submit   = "POST /api/2.0/sql/statements"
	Poll     = "GET /api/2.0/sql/statements/{id}"
	GetChunk = Poll + "/result/chunks/{index}"
)

// Server is one fake workspace.
type Server struct {
	*emulator.Service
	engine *emulator.Engine

	mu         sync.Mutex
	faults     Faults
	statements map[string]*emulator.Job
}

// Faults says how the workspace misbehaves.
type Faults struct {
	// Denied is a name that no statement may mention.
	Denied string
	// Redacted hides the text of every statement in the history.
	Redacted bool
	// Starting keeps every statement waiting for the warehouse.
	Starting bool
}

type object = emulator.Object

// Start runs a Server until the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{engine: emulator.New(t, translation, connectionSetup...), statements: map[string]*emulator.Job{}}
	if _, err := s.engine.DB.ExecContext(t.Context(), workspaceSetup); err != nil {
		t.Fatal(err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /oidc/v1/token", issueToken)
	routes.HandleFunc("GET /api/2.0/sql/warehouses/{id}", authorized(warehouse))
	routes.HandleFunc(Submit, authorized(s.submit))
	routes.HandleFunc(Submit+"/{id}/cancel", authorized(s.withStatement(cancel)))
	routes.HandleFunc(Poll, authorized(s.withStatement(s.poll)))
	routes.HandleFunc(GetChunk, authorized(s.withStatement(nextChunk)))
	s.Service = emulator.Serve(t, routes)
	return s
}

// Config is a profile that has a personal access token.
func (s *Server) Config() databricks.Config {
	return databricks.Config{Host: s.URL, HTTPPath: "/sql/1.0/warehouses/" + WarehouseID, Catalog: Catalog, Schema: "marts", Token: Token}
}

// Run runs a statement as another client would, such as dbt, and adds it to the history, unless it is one that
// inserts into system.query.history.
func (s *Server) Run(ctx context.Context, sql string) error {
	_, err := s.execute(ctx, request{Statement: sql})
	return err
}

// SetFaults replaces the workspace's faults.
func (s *Server) SetFaults(faults Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = faults
}

func (s *Server) currentFaults() Faults {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.faults
}

func issueToken(w http.ResponseWriter, r *http.Request) {
	id, secret, _ := r.BasicAuth()
	if id != ClientID || secret != ClientSecret || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "all-apis" {
		// It echoes a secret, to test that the client does not.
		emulator.Reply(w, http.StatusUnauthorized, object{"error": "invalid_client", "error_description": "refused " + secret})
		return
	}
	emulator.Reply(w, http.StatusOK, object{"access_token": IssuedToken, "token_type": "Bearer", "expires_in": 3600})
}

type handler func(*http.Request) (status int, body object)

func authorized(answer handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		status, body := http.StatusForbidden, object{"error_code": 403, "message": "Invalid access token " + token}
		if token == Token || token == IssuedToken {
			status, body = answer(r)
		}
		emulator.Reply(w, status, body)
	}
}

func notFound(what string) (int, object) {
	return http.StatusNotFound, object{"error_code": "RESOURCE_DOES_NOT_EXIST", "message": what + " does not exist."}
}

func warehouse(r *http.Request) (int, object) {
	if id := r.PathValue("id"); id != WarehouseID {
		return notFound("SQL warehouse " + id)
	}
	return http.StatusOK, object{"id": WarehouseID, "state": "RUNNING"}
}
