package scoring

// Neighbour is a sign of waste beside the rebuild itself. It raises a model's priority, never its confidence.
type Neighbour string

// The neighbouring signals.
const (
	HeavySpill     Neighbour = "heavy_spill"
	Spill          Neighbour = "spill"
	PoorPruning    Neighbour = "poor_pruning"
	ExpensiveQuery Neighbour = "expensive_query"
)

const (
	spillGB, heavyLocalGB, heavyRemoteGB = 1, 50, 0.1
	// A build that reads fewer partitions than this has nothing to prune.
	minPartitions    = 1000
	expensiveDollars = 500
)

// Neighbours finds the signals in a model's builds.
func Neighbours(h History, roi ROI) []Neighbour {
	var local, remote float64
	var scanned, total, measured int64
	for _, b := range h.Builds {
		local = max(local, float64(valueOr(b.Usage.SpilledLocal, 0))/gigabyte)
		remote = max(remote, float64(valueOr(b.Usage.SpilledRemote, 0))/gigabyte)
		if b.Usage.PartitionsScanned != nil && b.Usage.PartitionsTotal != nil {
			scanned, total, measured = scanned+*b.Usage.PartitionsScanned, total+*b.Usage.PartitionsTotal, measured+1
		}
	}
	var signals []Neighbour
	if local > heavyLocalGB || remote > heavyRemoteGB {
		signals = append(signals, HeavySpill)
	} else if local > spillGB {
		signals = append(signals, Spill)
	}
	if measured > 0 && total >= minPartitions*measured && 2*scanned > total {
		signals = append(signals, PoorPruning)
	}
	if atLeast(roi.AnnualCost, expensiveDollars) {
		signals = append(signals, ExpensiveQuery)
	}
	return signals
}

// Urgency is the factor by which the signals raise a model's saving when models are ranked.
func Urgency(signals []Neighbour) float64 {
	urgency := 1.0
	for _, signal := range signals {
		if urgency += 0.25; signal == HeavySpill {
			urgency += 0.25
		}
	}
	return urgency
}

// Optimization is what to do about a model first.
type Optimization string

// The optimizations.
const (
	NoOptimization Optimization = ""
	Incremental    Optimization = "incremental"
	Clustering     Optimization = "clustering"
	// ClusteringFirst is a change of configuration that pays at once, while the conversion is still being reviewed.
	ClusteringFirst Optimization = "clustering_then_incremental"
)

// Optimize says whether to convert a model, to cluster it, or both.
func Optimize(roi ROI, status Status, signals []Neighbour) Optimization {
	spills, prunesPoorly := false, false
	for _, signal := range signals {
		spills, prunesPoorly = spills || signal == Spill || signal == HeavySpill, prunesPoorly || signal == PoorPruning
	}
	switch {
	case status == DoNotRecommend && (roi.Tier != Low || spills || prunesPoorly):
		return Clustering
	case status == DoNotRecommend:
		return NoOptimization
	case prunesPoorly && (spills || status == Investigate):
		return ClusteringFirst
	}
	return Incremental
}
