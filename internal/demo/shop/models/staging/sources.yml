version: 2

sources:
  - name: shop
    schema: raw
    tables:
      - name: books
      - name: customers
        description: A customer who asks to be forgotten is deleted.
      - name: orders
      - name: order_lines
      - name: reviews
      - name: searches
      - name: newsletter_opens
  - name: logistics
    schema: raw
    tables:
      - name: parcel_scans
        description: Handheld scanners upload when they next dock, which can be days later.
      - name: stock_counts
