version: 2

models:
  - name: dim_books
    columns:
      - name: book_id
        data_tests: [unique, not_null]
  - name: fct_orders
    description: One row for each order, in its latest state.
    columns:
      - name: order_id
        data_tests: [unique, not_null]
      - name: region
        data_tests: [not_null]
  - name: fct_order_lines
    columns:
      - name: order_line_id
        data_tests: [unique, not_null]
  - name: order_summaries
    description: One row for each order of a customer who has not been forgotten.
  - name: daily_searches
    columns:
      - name: search_date
        data_tests: [not_null]
