-- The latest count of each book at each depot.
with counts as (
    select
        book_id,
        depot,
        copies,
        _loaded_at,
        row_number() over (partition by book_id, depot order by _loaded_at desc, id desc) as recency
    from {{ source('logistics', 'stock_counts') }}
)

select book_id, depot, copies, _loaded_at
from counts
where recency = 1
