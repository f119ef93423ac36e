select
    cast(searched_at as date) as search_date,
    genre,
    count(*) as searches,
    sum(case when result_count = 0 then 1 else 0 end) as empty_searches
from {{ ref('stg_searches') }}
group by 1, 2
