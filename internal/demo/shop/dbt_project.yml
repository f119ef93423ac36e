name: bookshop
version: "1.0.0"
profile: bookshop

flags:
  send_anonymous_usage_stats: false

models:
  bookshop:
    staging:
      +materialized: view
    marts:
      +materialized: table
