select
    lines.id as order_line_id,
    lines.order_id,
    books.title,
    books.genre,
    lines.copies,
    lines.copies * lines.price_cents / 100.0 as amount,
    lines._loaded_at
from {{ source('shop', 'order_lines') }} as lines
left join {{ ref('dim_books') }} as books
    on books.book_id = lines.book_id
