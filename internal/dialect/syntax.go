package dialect

// Syntax holds the differences that matter to the SQL lexer and parser.
type Syntax struct{}

var snowflakeSyntax, bigQuerySyntax, redshiftSyntax, postgresSyntax, duckDBSyntax, databricksSyntax Syntax
