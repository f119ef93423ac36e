package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// makePrivate takes back what default privileges and future grants gave to others, and fails unless that leaves only
// the profile's login and the warehouse's administrators able to read what will be copied.
func (s *scratch) makePrivate(ctx context.Context) error {
	f := flavours[s.Dialect]
	readers, err := f.readers(ctx, s)
	if err == nil && len(readers) > 0 && s.ownsSchema && f.revoke != "" {
		for _, reader := range readers {
			_ = s.exec(ctx, s.fill(f.revoke)+reader) // one that is not revoked is listed again
		}
		readers, err = f.readers(ctx, s)
	}
	if err == nil && f.seal != "" {
		// The right to use a schema gives none to its tables.
		if err = s.exec(ctx, s.fill(f.seal)); err == nil {
			readers, err = f.unsealed(ctx, s)
		}
	}
	const remedy = "nothing was copied; pass --schema with an empty schema that only this login can read, or --allow-readers if they may see every input whole"
	switch {
	case s.AllowReaders:
	case err != nil:
		return fmt.Errorf("who can read the scratch schema %s is not known, so %s: %w", s.Schema, remedy, err)
	case len(readers) > 0:
		return fmt.Errorf("the scratch schema %s can be read by %s, so %s", s.Schema, strings.Join(readers, ", "), remedy)
	}
	return nil
}

// build runs a statement that creates a table or a view, which no other login can then read.
func (s *scratch) build(ctx context.Context, statement string) error {
	if seal := flavours[s.Dialect].seal; seal != "" {
		statement += ";\n" + s.fill(seal) // one message is one transaction
	}
	return s.exec(ctx, statement)
}

// postgresSeal revokes the grants on the schema's tables. Closing the schema is not enough: pg_stats shows a table's
// commonest values to whoever was granted the table. A member of pg_read_all_data needs no grant, but row security
// holds for it, as it may on the input that was copied. With no policy, that leaves the rows to their owner.
const postgresSeal = `do $seal$ declare granted record; made record; begin
for made in select c.oid::regclass as relation, relkind
  from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = relnamespace
  where nspname = {schema} and (relkind = 'm' or relkind in ('r', 'p') and not relrowsecurity
    or relkind = 'v' and ` + hasInvokerViews + ` and not 'security_invoker=true' = any (coalesce(reloptions, '{}')))
loop
  if made.relkind = 'm' then
    raise insufficient_privilege using message = 'permission denied: verify refused a materialized view, whose rows it cannot keep private';
  end if;
  execute format(case made.relkind when 'v' then 'alter view %s set (security_invoker = true)' else 'alter table %s enable row level security' end, made.relation);
end loop;
for attempt in 1..2 loop
  for granted in select distinct c.oid::regclass as relation, case grantee when 0 then 'public' else grantee::regrole::text end as reader
    from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = relnamespace, aclexplode(relacl)
    where nspname = {schema} and grantee <> relowner
  loop
    if attempt = 2 then
      raise insufficient_privilege using message = 'permission denied: ' || granted.reader || ' keeps its rights to ' || granted.relation;
    end if;
    execute 'revoke all on ' || granted.relation || ' from ' || granted.reader || ' cascade';
  end loop;
end loop; end $seal$`

const (
	// Before Postgres 15, a view is always read with the rights of its owner.
	hasInvokerViews = `current_setting('server_version_num')::int >= 150000`

	// postgresUnsealed lists the logins that would find rows in such a view which row security keeps from them.
	postgresUnsealed = `select rolname from pg_catalog.pg_roles
where not ` + hasInvokerViews + ` and rolcanlogin and not rolsuper and not rolbypassrls and not pg_has_role(oid, current_user, 'member')
  and pg_has_role(oid, to_regrole('pg_read_all_data'), 'member') and exists (
    select from pg_catalog.pg_class join pg_catalog.pg_namespace n on n.oid = relnamespace where relrowsecurity and nspname <> {schema})`
)

// readersFunc lists who can read a schema besides the login, each as a REVOKE would name it.
type readersFunc func(context.Context, *scratch) ([]string, error)

func always(readers ...string) readersFunc {
	return func(context.Context, *scratch) ([]string, error) { return readers, nil }
}

func listedBy(query string) readersFunc {
	return func(ctx context.Context, s *scratch) ([]string, error) {
		result, err := s.query(ctx, s.fill(query))
		var readers []string
		for _, row := range result.Rows {
			readers = append(readers, row[0].Text)
		}
		return readers, err
	}
}

// shownGrants reads SHOW GRANTS. reader is given a row and the value of the expression self, and returns "" for no reader.
func shownGrants(self string, reader func(cell func(column string) string, self string) string) readersFunc {
	return func(ctx context.Context, s *scratch) ([]string, error) {
		login, err := s.query(ctx, "select "+self)
		if err != nil {
			return nil, err
		}
		grants, err := s.query(ctx, "show grants on schema "+s.path(""))
		var readers []string
		for i := range grants.Rows {
			if name := reader(cellsOf(grants, i), login.Rows[0][0].Text); name != "" && !slices.Contains(readers, name) {
				readers = append(readers, name)
			}
		}
		return readers, err
	}
}

// In Snowflake no table can be read without a privilege on its schema.
func snowflakeReader(cell func(string) string, role string) string {
	if cell("granted_to") == "ROLE" && cell("grantee_name") == role {
		return ""
	}
	return strings.ToLower(strings.ReplaceAll(cell("granted_to"), "_", " ")) + ` "` + strings.ReplaceAll(cell("grantee_name"), `"`, `""`) + `"`
}

// Databricks also shows the grants that a schema inherits from its catalog, which cannot be revoked for one schema.
func databricksReader(cell func(string) string, user string) string {
	action := strings.ToUpper(cell("ActionType"))
	if strings.EqualFold(cell("Principal"), user) || action != "SELECT" && !strings.HasPrefix(action, "ALL") {
		return ""
	}
	return cell("Principal")
}

// cellsOf reads one row of a SHOW by its columns' names.
func cellsOf(result warehouse.Result, row int) func(column string) string {
	return func(column string) string {
		if i := slices.IndexFunc(result.Columns, func(c string) bool { return strings.EqualFold(c, column) }); i >= 0 {
			return result.Rows[row][i].Text
		}
		return ""
	}
}
