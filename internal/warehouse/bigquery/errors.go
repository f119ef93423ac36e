package bigquery

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"google.golang.org/api/googleapi"

	"github.com/incrementalize/incrementalize/internal/warehouse/webapi"
)

var needsPartitionFilter = regexp.MustCompile(`Cannot query over table '(.*?)' without a filter over column\(s\) (.*?) that can be used for partition`)

func hasStatus(err error, statuses ...int) bool {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	return ok && slices.Contains(statuses, refusal.Code)
}

func hasReason(err error, reason string) bool {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	return ok && slices.ContainsFunc(refusal.Errors, func(item googleapi.ErrorItem) bool { return item.Reason == reason })
}

func denied(err error) bool { return hasReason(err, "accessDenied") }

func transient(err error) (http.Header, bool) {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return nil, webapi.CutShort(err)
	}
	return refusal.Header, refusal.Code == http.StatusTooManyRequests || refusal.Code >= http.StatusInternalServerError ||
		hasReason(err, "rateLimitExceeded")
}

// explain adds the next step to the errors that have one.
func (w *connection) explain(err error) error {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return err
	}
	switch match := needsPartitionFilter.FindStringSubmatch(refusal.Message); {
	case match != nil:
		return fmt.Errorf("%s has require_partition_filter set, so it cannot be measured without a filter on %s; "+
			"leave its model out with --exclude, or use a copy that lacks the option", match[1], match[2])
	case hasReason(err, "bytesBilledLimitExceeded") && w.config.MaximumBytesBilled > 0:
		return fmt.Errorf("BigQuery stopped a query at its limit; raise maximum_bytes_billed in profiles.yml, or --max-bytes: %w", err)
	case hasReason(err, "bytesBilledLimitExceeded"):
		return fmt.Errorf("BigQuery stopped a query that would scan more than its dry run said; raise --max-bytes: %w", err)
	case refusal.Code == http.StatusUnauthorized:
		return fmt.Errorf("BigQuery refused the access token; %s: %w", w.config.loginRemedy(), err)
	}
	return err
}
