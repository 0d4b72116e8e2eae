SELECT DISTINCT proname AS name FROM pg_proc WHERE provolatile = 'v' AND lower(proname) = ANY (:'names'::text[])
