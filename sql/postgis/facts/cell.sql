-- The cell of a centre along one axis, or NULL if it has no place on Earth. The centre is costly, and
-- is named once. NaN is greater than every number here.
floor(
    nullif(nullif(
        least(greatest(:centre, -:'largest_centre'::float8), :'largest_centre'::float8),
        :'largest_centre'::float8), -:'largest_centre'::float8
    ) * :'cells'::float8 + :'offset'::float8
)
