package report

import "github.com/incrementalize/incrementalize/internal/pipeline"

type survivorJSON struct{}

func survivorOf(*pipeline.Recommendation) *survivorJSON { return nil }

// survivorLines describes a deduplicating model's design in sentences. It is empty for any other model.
func survivorLines(*pipeline.Recommendation) []string { return nil }
