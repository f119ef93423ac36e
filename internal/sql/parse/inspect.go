package parse

// Inspect calls visit on e and, when that returns true, on everything under it: arguments, filter, sort keys and
// window. It visits a Subquery expression and its left side, but does not enter the query. A nil e is not visited.
func Inspect(e *Expr, visit func(*Expr) bool) {
	if e == nil || !visit(e) {
		return
	}
	for _, arg := range e.Args {
		Inspect(arg, visit)
	}
	Inspect(e.Filter, visit)
	for _, item := range e.OrderBy {
		Inspect(item.Expr, visit)
	}
	if e.Over == nil {
		return
	}
	for _, key := range e.Over.PartitionBy {
		Inspect(key, visit)
	}
	for _, item := range e.Over.OrderBy {
		Inspect(item.Expr, visit)
	}
	if frame := e.Over.Frame; frame != nil {
		Inspect(frame.Start.Offset, visit)
		Inspect(frame.End.Offset, visit)
	}
}
