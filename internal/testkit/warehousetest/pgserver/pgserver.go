// Package pgserver starts a private Postgres cluster for a test, from the binaries installed on the machine.
package pgserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/incrementalize/incrementalize/internal/warehouse/postgres"
)

// The cluster's superuser, and a database in which pg_stat_statements is installed.
const (
	User     = "dbt"
	Password = `fake 'pass\word`
	Database = "postgres"
)

// Server is a running cluster. It listens on loopback only, with and without TLS, and logs every statement to a csvlog.
type Server struct {
	// RootCert is the path of the certificate that the server presents for 127.0.0.1.
	RootCert string

	bin, dir string
	port     int
	owner    owner
	stop     func()
}

// Start runs a cluster until the test ends. Each setting is name=value, and overrides ours. Without Postgres the test
// is skipped, or fails when the variable CI is true.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := &Server{bin: findBinaries(), stop: func() {}}
	if s.bin == "" {
		const message = "Postgres is not installed: initdb is not on PATH, in `pg_config --bindir` or under /usr/lib/postgresql"
		if os.Getenv("CI") == "true" {
			t.Fatal(message)
		}
		t.Skip(message)
	}
	var err error
	if s.dir, err = os.MkdirTemp("", "pgserver"); err != nil { //nolint:usetesting // another user could not enter t.TempDir
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.Stop()
		if err := os.RemoveAll(s.dir); err != nil {
			t.Error(err)
		}
	})
	if err := s.initialize(); err != nil {
		t.Fatal(err)
	}
	for range 3 { // another process may take the port between our choosing it and the server's binding it
		if err = s.launch(settings); err == nil {
			err = s.Run(t.Context(), "create extension pg_stat_statements")
			break
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func findBinaries() string {
	var candidates []string
	if path, err := exec.LookPath("initdb"); err == nil {
		if path, err = filepath.EvalSymlinks(path); err == nil {
			candidates = append(candidates, filepath.Dir(path))
		}
	}
	if out, err := exec.Command("pg_config", "--bindir").Output(); err == nil {
		candidates = append(candidates, strings.TrimSpace(string(out)))
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // the pattern is well formed
	for _, dir := range append(candidates, debian...) {
		if _, err := exec.LookPath(filepath.Join(dir, "postgres")); err == nil {
			return dir
		}
	}
	return ""
}

func (s *Server) initialize() (err error) {
	if s.owner, err = findOwner(); err != nil {
		return err
	}
	cert, key, err := selfSigned()
	if err != nil {
		return err
	}
	s.RootCert = filepath.Join(s.dir, "cert.pem")
	for name, content := range map[string][]byte{"password": []byte(Password), "cert.pem": cert, "key.pem": key} {
		path := filepath.Join(s.dir, name)
		if err := errors.Join(os.WriteFile(path, content, 0o600), s.owner.take(path)); err != nil {
			return err
		}
	}
	if err := s.owner.take(s.dir); err != nil {
		return err
	}
	out, err := s.command("initdb", "--pgdata=data", "--username="+User, "--pwfile=password", "--auth=scram-sha-256",
		"--encoding=UTF8", "--locale=C", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	return nil
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, s.owner.attributes()
	return cmd
}

func (s *Server) launch(settings []string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.port = listener.Addr().(*net.TCPAddr).Port
	if err := listener.Close(); err != nil {
		return err
	}
	args := []string{"-D", "data"}
	for _, setting := range append([]string{
		"listen_addresses=127.0.0.1", "port=" + strconv.Itoa(s.port), "unix_socket_directories=",
		"ssl=on", "ssl_cert_file=" + s.RootCert, "ssl_key_file=" + filepath.Join(s.dir, "key.pem"),
		"fsync=off", "autovacuum=off", "jit=off", "shared_buffers=16MB", "timezone=UTC", "log_timezone=UTC",
		"shared_preload_libraries=pg_stat_statements",
		"logging_collector=on", "log_destination=csvlog", "log_filename=server.log", "log_rotation_age=0", "log_min_duration_statement=0",
	}, settings...) {
		args = append(args, "-c", setting)
	}
	var output bytes.Buffer
	cmd := s.command("postgres", args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // output and the log say more than the status
	}()
	s.stop = func() {
		if cmd.Process.Signal(os.Interrupt) != nil {
			_ = cmd.Process.Kill() // it has exited, or this is Windows
		}
		<-exited
	}
	if !s.awaitReady(exited) {
		s.stop()
		log, _ := os.ReadFile(s.CSVLog()) // it may not have got that far
		return fmt.Errorf("postgres did not start:\n%s%s", &output, log)
	}
	return nil
}

// awaitReady watches the pid file, as pg_ctl does.
func (s *Server) awaitReady(exited <-chan struct{}) bool {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		select {
		case <-exited:
			return false
		case <-time.After(10 * time.Millisecond):
		}
		if status, err := os.ReadFile(filepath.Join(s.dir, "data", "postmaster.pid")); err == nil && bytes.Contains(status, []byte("\nready")) {
			return true
		}
	}
	return false
}

// Stop shuts the cluster down before the test ends, which completes its log.
func (s *Server) Stop() { s.stop() }

// CSVLog is the path of the server's log.
func (s *Server) CSVLog() string { return filepath.Join(s.dir, "data", "log", "server.csv") }

// Config is a profile for the superuser.
func (s *Server) Config() postgres.Config {
	return postgres.Config{Host: "127.0.0.1", Port: s.port, User: User, Password: Password, Database: Database, SSLMode: "disable"}
}

// Run runs statements as another client would, such as dbt.
func (s *Server) Run(ctx context.Context, sql string) error {
	config, err := pgconn.ParseConfig(fmt.Sprintf("host=127.0.0.1 port=%d user=%s dbname=%s sslmode=disable", s.port, User, Database))
	if err != nil {
		return err
	}
	config.Password = Password
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	return errors.Join(conn.Exec(ctx, sql).Close(), conn.Close(ctx))
}
