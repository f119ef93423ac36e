package databricks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/incrementalize/incrementalize/internal/warehouse/webapi"
)

// refusalError is a reply whose status is not OK.
type refusalError struct {
	status  int
	header  http.Header
	Message string `json:"message"`
}

func (r *refusalError) Error() string {
	return fmt.Sprintf("Databricks answered %d: %s", r.status, cmp.Or(r.Message, http.StatusText(r.status)))
}

// call sends a request to the workspace and decodes its reply. A GET has no body.
func call[Reply any](ctx context.Context, w *connection, method, path string, body []byte) (Reply, error) {
	transient := func(err error) (http.Header, bool) {
		// Only 429 and 503 promise that nothing was done, and a statement must not run twice.
		repeatable := method == http.MethodGet
		if refusal, ok := errors.AsType[*refusalError](err); ok {
			return refusal.header, refusal.status == http.StatusTooManyRequests || refusal.status == http.StatusServiceUnavailable ||
				repeatable && refusal.status >= http.StatusInternalServerError
		}
		return nil, repeatable && webapi.CutShort(err)
	}
	return webapi.Retry(ctx, transient, func() (reply Reply, err error) {
		request, err := http.NewRequestWithContext(ctx, method, w.root+path, bytes.NewReader(body))
		if err != nil {
			return reply, err
		}
		request.Header.Set("Content-Type", "application/json")
		response, err := w.client.Do(request)
		if err != nil {
			return reply, err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			refusal := &refusalError{status: response.StatusCode, header: response.Header}
			_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(refusal) // a proxy may answer in HTML
			return reply, refusal
		}
		if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
			return reply, fmt.Errorf("cannot read Databricks' reply; try again, or check host in profiles.yml: %w", err)
		}
		return reply, nil
	})
}
