select id as book_id, title, genre
from {{ source('shop', 'books') }}
