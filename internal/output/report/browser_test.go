package report

import (
	"context"
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// browserView is what testdata/browser.html saw.
type browserView struct {
	ByBuild, ByDollars, ByDollarsAgain, AwkwardName, Background string
	LinkOpens                                                   bool
	Overflows                                                   []int
	Charts, ScriptsAndImages, Loads                             int
}

func TestPageInBrowser(t *testing.T) {
	chromium := findChromium(t)
	page := written(t, func(w io.Writer) error { return HTML(w, awkwardScan()) })
	mux := http.NewServeMux()
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, "testdata/browser.html") })
	mux.HandleFunc("/report", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) })
	server := httptest.NewServer(mux)
	defer server.Close()

	for _, scheme := range []struct{ name, setting, background string }{{"light", "1", "rgb(255, 255, 255)"}, {"dark", "0", "rgb(17, 21, 27)"}} {
		t.Run(scheme.name, func(t *testing.T) {
			want := browserView{
				ByBuild:   "2h46m 1h06m 15m50s 13m20s 8m20s 6m40s",
				ByDollars: "$3,600 $855 $720 $450 $360 -", ByDollarsAgain: "$360 $450 $720 $855 $3,600 -",
				AwkwardName: inert(awkward), Background: scheme.background, LinkOpens: true, Overflows: []int{}, Charts: 3, ScriptsAndImages: 1,
			}
			if diff := cmp.Diff(want, browse(t, chromium, "--blink-settings=preferredColorScheme="+scheme.setting, server.URL)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func findChromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatal("this test needs Chromium, which .ci/run installs")
	}
	t.Skip("Chromium is not on PATH")
	return ""
}

func browse(t *testing.T, chromium string, args ...string) (view browserView) {
	t.Helper()
	// Chromium's helpers may still be writing as it exits, which would fail the clean-up of t.TempDir.
	profile, err := os.MkdirTemp("", "chromium") //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(profile) }()
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--user-data-dir=" + profile, "--dump-dom",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var stderr strings.Builder
	command := exec.CommandContext(ctx, chromium, append(flags, args...)...)
	command.Stderr, command.WaitDelay = &stderr, 10*time.Second
	dom, err := command.Output()
	_, seen, _ := strings.Cut(string(dom), `<pre id="seen">`)
	seen, _, _ = strings.Cut(seen, "</pre>")
	if decodeErr := json.Unmarshal([]byte(html.UnescapeString(seen)), &view); decodeErr != nil {
		t.Fatalf("the page reported nothing (%v, %v):\n%s", err, decodeErr, &stderr)
	}
	return view
}
