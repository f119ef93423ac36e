select
    id as search_id,
    lower(genre) as genre,
    result_count,
    searched_at,
    _loaded_at
from {{ source('shop', 'searches') }}
