bookshop:
  target: prod
  outputs:
    prod:
      type: duckdb
      path: bookshop.duckdb
      schema: analytics
      threads: 1
