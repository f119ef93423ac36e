package audit

import "github.com/incrementalize/incrementalize/internal/rules"

// checkIncremental judges what a model does when is_incremental() is true.
func checkIncremental(*Model) []Finding {
	return []Finding{{Code: rules.NotAudited, Detail: "the is_incremental() branch was not read"}}
}
